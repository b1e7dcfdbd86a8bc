#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "results/columns.hpp"

// Translates the language of --where, which docs/results.md describes, into SQL.
namespace xrun::results {

struct Filter {
  // This condition is empty if every run matches. It calls the value of `columns[N]` valueN, and
  // its spelling spellingN (see value_rows.hpp). A user's text is only ever in `parameters`.
  std::string sql;
  std::vector<Column> columns;
  std::vector<config::Value> parameters;
};

// A mistake is a UsageError that points at its place.
Filter parse_filter(std::string_view text, const Catalog& catalog);

// One `KEY OP VALUE` of a filter.
struct Comparison {
  enum class Op { equal, unequal, less, at_most, greater, at_least, contains };

  Column column;
  Op op = Op::equal;
  std::string text;
  bool is_quoted = false;  // quoted text is never a number, a boolean or null
};

// Returns the comparison's condition, and adds its column and parameters to the filter. Throws a
// UsageError for a value that the column cannot have.
std::string comparison_sql(const Comparison& comparison, Filter& filter);

}  // namespace xrun::results
