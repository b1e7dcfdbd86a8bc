#pragma once

#include <string>
#include <vector>

#include "cli/views/table.hpp"
#include "results/database.hpp"

// The output of `xrun ls`.
namespace xrun::cli {

struct ListRequest {
  results::Query query;
  std::vector<std::string> columns;  // empty for the default ones
  std::vector<std::string> group_by;
  OutputFormat format;
};

struct Listing {
  std::string text;
  std::vector<std::string> remarks;  // what was left out
};

Listing list_runs(results::RunDatabase& database, const results::Catalog& catalog,
                  const ListRequest& request, const Screen& screen);
Listing list_groups(results::RunDatabase& database, const results::Catalog& catalog,
                    const ListRequest& request, const Screen& screen);

// Formats a value of this column for a table.
Cell cell_of(const results::Column& column, const config::Value& value);
// Formats a run's value, and marks it if it is a mean.
Cell cell_of(const results::Column& column, const results::RunValues& run);

}  // namespace xrun::cli
