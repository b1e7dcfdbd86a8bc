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

}  // namespace xrun::results
