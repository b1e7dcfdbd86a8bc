#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "results/columns.hpp"
#include "results/query.hpp"
#include "results/sqlite.hpp"

namespace xrun::results {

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

}  // namespace xrun::results
