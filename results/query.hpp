#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "results/columns.hpp"

namespace xrun::results {

// docs/results.md gives the syntax. Mistakes in it are UsageErrors, fit to show to the user.
struct Query {
  std::string where;  // such as "lr<0.05 and max(val/accuracy)>0.9"; empty for all runs
  // Columns, each with a `-` before it to descend. NaN and missing values come last either way.
  // Ties, and everything if this is empty, go by newest sweep, then by index.
  std::vector<std::string> sort;
  std::string sweep;  // a sweep's whole name; empty for all
  std::size_t offset = 0;
  std::size_t limit = SIZE_MAX;
};

// Returns the name of the column that a key of Query::sort sorts by.
inline std::string_view without_minus(std::string_view key) {
  return key.substr(key.starts_with('-') ? 1 : 0);
}

template <typename Item>
struct Page {
  std::vector<Item> runs;
  std::size_t total = 0;  // of the runs that match, whatever the offset and the limit
};

struct ValueTable {
  std::vector<std::string> header;
  std::vector<std::vector<config::Value>> rows;
  std::size_t total = 0;  // as in a Page, if the table answers a Query
};

struct SweepSummary {
  std::string name;
  double created = 0;
  std::string user;
  int runs = 0;
  int live = 0;  // queued or running
  int succeeded = 0;
  int failed = 0;  // or lost
  std::string command;
  std::string given_name;  // empty if the user has given none
};

}  // namespace xrun::results
