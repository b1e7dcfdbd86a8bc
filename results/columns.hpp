#pragma once

#include <compare>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "xrun/config/value.hpp"
#include "xrun/error.hpp"

// A column is something that runs are filtered, sorted and listed by.
namespace xrun::results {

struct Column {
  enum class Kind { field, config, last, min, max, repeats };

  Kind kind = Kind::field;
  std::string name;    // a field such as "status", a dotted config key, or a metric
  int generation = 0;  // 1 for the value of the run's parent, 2 for that one's parent, and so on

  static constexpr int most_generations = 4;
  static Column field(std::string_view name) { return {Kind::field, std::string(name)}; }
  // What the run's directory takes on disk. No index holds it, so it is measured when asked for.
  static Column size() { return field("size"); }
  bool is_field(std::string_view other) const { return kind == Kind::field && name == other; }
  bool is_metric() const { return kind != Kind::field && kind != Kind::config; }
  auto operator<=>(const Column&) const = default;
};

// Returns the position of a column, after appending it if it is not there.
std::size_t find_or_add(std::vector<Column>& columns, const Column& column);

// Returns xrun's own keys, such as `id` and `status`, but for `size`.
std::vector<std::string> field_names();

// This is thrown for a key that no run has, or has yet.
class UnknownKey : public UsageError {
 public:
  using UsageError::UsageError;
};

// Throws an UnknownKey that lists the metrics whose names start or end with `key`, if several do.
void refuse_if_several(const std::vector<std::string>& metrics, const std::string& key);

// The keys that some run of a root, or of a sweep, has. They are sorted.
struct Catalog {
  std::vector<std::string> config_keys;
  std::vector<std::string> metrics;
  std::shared_ptr<const Catalog> wider;  // the root's, for names that mean nothing in the sweep

  // Takes a field, a config key or a metric, in that order of preference; `config.KEY`;
  // `last(METRIC)`, `min(METRIC)` or `max(METRIC)`; the end of just one config key, such as `lr`
  // for `optimizer.lr`; or `model` for `model.name`. `parent.` may come before any of these.
  // `size` is xrun's own only where it is none of these, and `run.size` always is.
  // Anything else is a UsageError with a suggestion.
  Column find(std::string_view text) const;
  // Returns the plainest text that find() takes for this column.
  std::string title(const Column& column) const;
};

// Returns false for null and NaN.
bool is_rankable(const config::Value& value);
// Unlike ==, this tells -0.0 from 0.0.
bool is_identical(const config::Value& a, const config::Value& b);
// Orders values as a sorted list of runs does: numbers, text, booleans, or the reverse. NaN and
// then null come last either way.
std::weak_ordering rank_values(const config::Value& a, const config::Value& b, bool descends);

// Spells a value as an override would, but null as empty text.
std::string plain_text(const config::Value& value);
// Spells a setting in full. Text that could be taken for something else is in quotes.
std::string literal_of(const config::Value& value);

}  // namespace xrun::results
