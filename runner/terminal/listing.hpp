#pragma once

#include <string>
#include <vector>

#include "runner/db/database.hpp"
#include "runner/terminal/formats.hpp"
#include "runner/terminal/table.hpp"

// The output of `xrun ls`.
namespace xrun::runner {

struct ListRequest {
  Query query;
  std::vector<std::string> columns;  // empty for the default ones
  std::vector<std::string> group_by;
  OutputFormat format;
};

struct Listing {
  std::string text;
  std::vector<std::string> remarks;  // what was left out
};

Listing list_runs(RunDatabase& database, const Catalog& catalog, const ListRequest& request,
                  const Screen& screen);
Listing list_groups(RunDatabase& database, const Catalog& catalog, const ListRequest& request,
                    const Screen& screen);

// How a value of this column looks in a table.
Cell cell_of(const Column& column, const config::Value& value);

}  // namespace xrun::runner
