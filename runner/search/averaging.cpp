#include "runner/search/averaging.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "xrun/error.hpp"

namespace xrun::runner {
namespace {

std::vector<std::string> keys_swept_by(const config::Override& override) {
  if (!override.sweep) return {};
  if (override.sweep->kind != config::Space::Kind::zip) return {override.target()};
  std::vector<std::string> keys;
  for (const config::Override& member : override.sweep->paired) keys.push_back(member.target());
  return keys;
}

}  // namespace

std::vector<job::Overrides> take_repeats(job::SearchSettings& search,
                                         config::SearchSpace& overrides) {
  if (search.average_over.empty()) return {{}};
  config::SearchSpace averaged{.multirun = true};
  std::vector<std::string> swept_keys;
  std::vector<std::string> averaged_keys;
  std::erase_if(overrides.overrides, [&](const config::Override& override) {
    const std::vector<std::string> keys = keys_swept_by(override);
    std::ranges::copy(keys, std::back_inserter(swept_keys));
    if (std::ranges::find_first_of(keys, search.average_over) == keys.end()) return false;
    if (override.sweep->kind == config::Space::Kind::interval)
      override.place.fail(
          "sweeper.average_over needs a list of values, such as 1,2,3 or range(5).");
    std::ranges::copy(keys, std::back_inserter(averaged_keys));
    averaged.overrides.push_back(override);
    return true;
  });
  for (const std::string& key : search.average_over) {
    if (std::ranges::count(averaged_keys, key) > 0) continue;
    throw UsageError(fmt::format(
        "sweeper.average_over names '{0}', which is not swept.{1} Give it values, as in {0}=1,2,3.",
        key, did_you_mean(key, swept_keys)));
  }
  const config::Sweep grid(averaged);
  std::vector<job::Overrides> repeats;
  repeats.reserve(grid.size());
  for (std::size_t i = 0; i < grid.size(); ++i) repeats.push_back(grid.overrides(i));
  if (repeats.empty() || std::set(repeats.begin(), repeats.end()).size() < repeats.size())
    averaged.overrides.front().place.fail(
        "sweeper.average_over needs some values, and none twice.");
  search.average_over = std::move(averaged_keys);
  search.repeats = static_cast<int>(repeats.size());
  return repeats;
}

}  // namespace xrun::runner
