#pragma once

#include <compare>
#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/value.hpp"
#include "runner/db/run.hpp"

// What runs are filtered, sorted and listed by.
namespace xrun::runner {

struct Column {
  enum class Kind : char { field = 'f', config = 'c', last = 'l', min = '<', max = '>' };

  Kind kind = Kind::field;
  std::string name;  // a field such as "status", a dotted config key, or a metric

  bool is_field(std::string_view field) const { return kind == Kind::field && name == field; }
  bool is_metric() const { return kind != Kind::field && kind != Kind::config; }
  auto operator<=>(const Column&) const = default;
};

// id, run (SWEEP/INDEX), sweep, index, status, launcher, attempts, exit_code, started and ended
// (seconds since 1970), duration (seconds), host, commit, overrides, tags (with commas) and note.
std::span<const std::string_view> field_names();

// The keys that some run of a root has, sorted.
struct Catalog {
  std::vector<std::string> config_keys;
  std::vector<std::string> metrics;

  // Takes a field, a config key or a metric, in that order of preference; `config.KEY`;
  // `last(METRIC)`, `min(METRIC)` or `max(METRIC)`; or the end of just one config key, such as `lr`
  // for `optimizer.lr`. Anything else is a UsageError with a suggestion.
  Column find(std::string_view text) const;
  // The plainest text that find() takes for this column.
  std::string title(const Column& column) const;
};

// A run's value in each column: a number, a boolean, a string (also for a list), or null.
class RunValues {
 public:
  explicit RunValues(const Run& run);
  // Null if the run has no such key.
  const config::Value& operator[](const Column& column) const;
  const std::map<Column, config::Value>& all() const { return values_; }

 private:
  std::map<Column, config::Value> values_;
};

// False for null and NaN.
bool is_rankable(const config::Value& value);
// Of two rankable values: booleans, then numbers, then strings.
std::weak_ordering compare_values(const config::Value& a, const config::Value& b);
// The order of a sorted list, which ends in NaN and then null whichever way it goes.
std::weak_ordering rank_values(const config::Value& a, const config::Value& b, bool descends);

// The config keys that differ between these runs; first those that were given as overrides.
std::vector<Column> differing_keys(std::span<const Run> runs);
// At most `count` of these metrics: scores before losses, and test before validation and training.
std::vector<std::string> main_metrics(std::vector<std::string> names, std::size_t count);
// The last values of at most `count` of their metrics, chosen by main_metrics().
std::vector<Column> main_metric_columns(std::span<const Run> runs, std::size_t count);

}  // namespace xrun::runner
