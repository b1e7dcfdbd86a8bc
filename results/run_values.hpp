#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "results/columns.hpp"
#include "results/run.hpp"
#include "results/stored_value.hpp"

namespace xrun::results {

// A run's value in each column: a number, a boolean, a string (also for a list), or null. The index
// keeps its bytes, so that a list of runs needs no config to be parsed.
class RunValues {
 public:
  // One with no columns.
  RunValues() = default;
  explicit RunValues(const Run& run);
  static RunValues from_bytes(std::string bytes);
  const std::string& bytes() const { return bytes_; }

  // Null if the run has no such column.
  config::Value operator[](const Column& column) const { return stored(column).decode(); }
  StoredValue stored(const Column& column) const;
  // Sorted.
  std::vector<Column> columns(Column::Kind kind) const;

  struct Difference {
    std::string_view key;  // as Column::key() gives it
    StoredValue own;
    StoredValue other;
  };

  // Where the values differ, or only one of the two has the column.
  std::vector<Difference> differences(const RunValues& other) const;

 private:
  struct Entry {
    std::string_view key;
    StoredValue value;
  };

  Entry entry_at(std::uint32_t start) const;
  std::string_view bytes_of_entry(std::size_t i) const;
  std::span<const std::uint32_t> starts_from(std::string_view key) const;

  std::string bytes_;  // keys and values by turns, in the order of the keys
  std::vector<std::uint32_t> starts_;
};

// Of any of these runs, sorted.
std::vector<std::string> metric_names(std::span<const RunValues> runs);
// The last values of at most `count` of their metrics, chosen by main_metrics().
std::vector<Column> main_metric_columns(std::span<const RunValues> runs, std::size_t count);

}  // namespace xrun::results
