#include "results/differing_keys.hpp"

#include <algorithm>
#include <set>
#include <string>

#include "base/text.hpp"

namespace xrun::results {
namespace {

// Where in the config an override such as `+lr=1`, `db/engine=a` or `db@source=b` has its effect.
std::string place_of_override(std::string_view override) {
  const std::string_view key = override.substr(0, override.find('='));
  std::string place(key.substr(key.find_last_of("+~@") + 1));
  std::ranges::replace(place, '/', '.');
  return place;
}

// How well a key stands for a group: a name beats a number, which may follow from another override,
// and then the one with more values wins.
std::pair<bool, std::size_t> merit_of(const Column& key, std::span<const RunValues> runs) {
  std::set<std::string_view> distinct;
  bool is_name = true;
  for (const RunValues& run : runs) {
    const StoredValue value = run.stored(key);
    if (value.is_null() || !distinct.insert(value.bytes()).second) continue;
    const config::Value decoded = value.decode();
    is_name = is_name && decoded.is_string() && !decoded.as_string().starts_with('[');
  }
  return {distinct.size() > 1 && is_name, distinct.size()};
}

std::vector<Column> sorted_differing_keys(std::span<const RunValues> runs) {
  std::set<std::string_view> differing;
  // A path into a run's own directory always differs, and tells nothing.
  const auto names_its_run = [](const RunValues& run, StoredValue value) {
    const config::Value text = value.decode();
    return text.is_string() && contains(text.as_string(), run[{Column::Kind::field, "run"}].text());
  };
  for (const RunValues& run : runs) {
    for (const auto& [key, first, own] : runs.front().differences(run)) {
      const bool is_config = key.starts_with(static_cast<char>(Column::Kind::config));
      if (!is_config || first == own || differing.contains(key)) continue;
      if (!names_its_run(runs.front(), first) && !names_its_run(run, own)) differing.insert(key);
    }
  }
  std::vector<Column> keys;
  std::ranges::transform(differing, std::back_inserter(keys), Column::from_key);
  return keys;
}

DifferingKeys keys_by_places(std::span<const RunValues> runs, std::span<const std::string> places) {
  std::vector<Column> others = sorted_differing_keys(runs);
  DifferingKeys keys;
  for (const std::string& place : places) {
    std::vector<Column> inside;
    std::ranges::copy_if(others, std::back_inserter(inside), [&](const Column& key) {
      return key.name.starts_with(place) && (key.name == place || key.name[place.size()] == '.');
    });
    if (inside.empty()) continue;
    keys.all.push_back(*std::ranges::max_element(
        inside, {}, [&](const Column& key) { return merit_of(key, runs); }));
    std::erase(others, keys.all.back());
  }
  keys.overridden = keys.all.size();
  keys.all.insert(keys.all.end(), others.begin(), others.end());
  return keys;
}

}  // namespace

DifferingKeys differing_keys(std::span<const RunValues> runs) {
  std::set<std::string> places;
  for (const RunValues& run : runs) {
    const StoredValue overrides = run.stored({Column::Kind::field, "overrides"});
    for (const std::string& word : split(overrides.text(), ' ')) {
      places.insert(place_of_override(word));
    }
  }
  return keys_by_places(runs, std::vector(places.begin(), places.end()));
}

std::vector<Column> swept_keys(std::span<const Run> runs) {
  std::vector<std::string> places;
  for (const Run& run : runs) {
    for (const std::string& override : run.swept) {
      std::string place = place_of_override(override);
      if (std::ranges::find(places, place) == places.end()) places.push_back(std::move(place));
    }
  }
  auto [keys, overridden] =
      keys_by_places(std::vector<RunValues>(runs.begin(), runs.end()), places);
  if (overridden > 0 && overridden == places.size()) keys.resize(overridden);
  return keys;
}

}  // namespace xrun::results
