#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/views/paper_table.hpp"
#include "cli/views/table.hpp"
#include "results/database.hpp"

// The output of `xrun ls`.
namespace xrun::cli {

struct ListRequest {
  results::Query query;
  std::vector<std::string> columns;  // empty for the default ones
  std::vector<std::string> group_by;
  OutputFormat format;
  std::optional<Markup> markup;
  // The metrics whose direction the user or a search has stated. They lead the default ones.
  std::map<std::string, results::Goal> goals;
};

struct Listing {
  std::string text;
  std::vector<std::string> remarks;  // what was left out, or guessed
};

Listing list_runs(results::RunDatabase& database, const results::Catalog& catalog,
                  const ListRequest& request, const Screen& screen);
Listing list_groups(results::RunDatabase& database, const results::Catalog& catalog,
                    const ListRequest& request, const Screen& screen);

// Splits each list at the commas that are outside backticks.
std::vector<std::string> split_key_lists(const std::vector<std::string>& lists);
// Returns the columns that these keys name, each once.
std::vector<results::Column> find_columns(const results::Catalog& catalog,
                                          const std::vector<std::string>& names);
// Returns the metrics of a list whose columns the user has not chosen.
std::vector<results::Column> default_metrics(std::span<const results::RunValues> runs,
                                             const ListRequest& request);

// Formats a value of this column for a table.
Cell cell_of(const results::Column& column, const config::Value& value);
// Formats a run's value, and marks it if it is a mean.
Cell cell_of(const results::Column& column, const results::RunValues& run);

}  // namespace xrun::cli
