#include "runner/ui/swept_keys.hpp"

#include <algorithm>
#include <set>

#include "config/text.hpp"

namespace xrun::runner::ui {
namespace {

// Where in the config an override such as `+lr=1`, `db/engine=a` or `db@source=b` has its effect.
std::string place_of_override(const std::string& override) {
  const std::string key = override.substr(0, override.find('='));
  return config::replace_all(key.substr(key.find_last_of("+~@") + 1), "/", ".");
}

// How well a key stands for a group: a name beats a number, which may follow from another override,
// and then the one with more values wins.
std::pair<bool, std::size_t> merit_of(const Column& key, const std::vector<RunValues>& runs) {
  std::set<std::string> distinct;
  for (const RunValues& run : runs) {
    if (!run[key].is_null()) distinct.insert(run[key].text());
  }
  return {distinct.size() > 1 && runs.front()[key].is_string(), distinct.size()};
}

}  // namespace

std::vector<Column> swept_keys(std::span<const Run> runs) {
  std::vector<std::string> places;
  for (const Run& run : runs) {
    for (const std::string& override : run.swept) {
      std::string place = place_of_override(override);
      if (std::ranges::find(places, place) == places.end()) places.push_back(std::move(place));
    }
  }
  const std::vector<RunValues> values(runs.begin(), runs.end());
  std::vector<Column> others = differing_keys(runs);
  std::vector<Column> keys;
  for (const std::string& place : places) {
    const auto outside = std::ranges::stable_partition(others, [&](const Column& key) {
      return key.name == place || key.name.starts_with(place + '.');
    });
    const auto best =
        std::ranges::max_element(others.begin(), outside.begin(), {},
                                 [&](const Column& key) { return merit_of(key, values); });
    if (best == outside.begin()) continue;
    keys.push_back(*best);
    others.erase(best);
  }
  if (keys.empty() || keys.size() < places.size()) {
    std::ranges::sort(others);
    keys.insert(keys.end(), others.begin(), others.end());
  }
  return keys;
}

}  // namespace xrun::runner::ui
