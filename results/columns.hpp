#pragma once

#include <compare>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "results/run.hpp"
#include "xrun/config/value.hpp"
#include "xrun/error.hpp"

// What runs are filtered, sorted and listed by.
namespace xrun::results {

struct Column {
  enum class Kind : char { field = 'f', config = 'c', last = 'l', min = '<', max = '>' };

  Kind kind = Kind::field;
  std::string name;  // a field such as "status", a dotted config key, or a metric

  bool is_field(std::string_view field) const { return kind == Kind::field && name == field; }
  bool is_metric() const { return kind != Kind::field && kind != Kind::config; }
  auto operator<=>(const Column&) const = default;

  // Its name in the index. Keys sort as columns do.
  std::string key() const { return static_cast<char>(kind) + name; }
  static Column from_key(std::string_view key);
};

// The place of a column, which is added if it is not there.
std::size_t place_of(std::vector<Column>& columns, const Column& column);

// id, run (SWEEP/INDEX), sweep, index, status, launcher, attempts, exit_code, started and ended
// (seconds since 1970), duration (seconds), host, commit, overrides, tags (with commas) and note.
std::span<const std::string_view> field_names();
config::Value field_of(const Run& run, std::string_view name);

// No run has the key, or none has yet.
class UnknownKey : public UsageError {
 public:
  using UsageError::UsageError;
};

// The keys that some run of a root, or of a sweep, has. They are sorted.
struct Catalog {
  std::vector<std::string> config_keys;
  std::vector<std::string> metrics;
  std::shared_ptr<const Catalog> wider;  // the root's, for names that mean nothing in the sweep

  // Takes a field, a config key or a metric, in that order of preference; `config.KEY`;
  // `last(METRIC)`, `min(METRIC)` or `max(METRIC)`; the end of just one config key, such as `lr`
  // for `optimizer.lr`; or `model` for `model.name`. Anything else is a UsageError with a
  // suggestion.
  Column find(std::string_view text) const;
  // The plainest text that find() takes for this column.
  std::string title(const Column& column) const;
};

// False for null and NaN.
bool is_rankable(const config::Value& value);
// Of two rankable values: booleans, then numbers, then strings.
std::weak_ordering compare_values(const config::Value& a, const config::Value& b);
// The order of a sorted list, which ends in NaN and then null whichever way it goes.
std::weak_ordering rank_values(const config::Value& a, const config::Value& b, bool descends);

// At most `count` of these metrics: scores before losses, and test before validation and training.
std::vector<std::string> main_metrics(std::vector<std::string> names, std::size_t count);

}  // namespace xrun::results
