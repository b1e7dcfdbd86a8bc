#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runner/db/columns.hpp"
#include "runner/db/query.hpp"
#include "runner/db/sqlite.hpp"

namespace xrun::runner {

struct Hit {
  std::int64_t sweep = 0;  // its number in the index
  int index = 0;
  std::vector<config::Value> values;  // in the columns that were asked for
};

struct Hits {
  std::vector<Hit> page;
  std::size_t total = 0;
};

// Answers a query from the column store. Call it inside a transaction.
Hits search_runs(sqlite::Connection& db, const Catalog& catalog, const Query& query,
                 std::span<const Column> wanted = {});

}  // namespace xrun::runner
