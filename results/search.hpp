#pragma once

#include "results/query.hpp"
#include "results/value_rows.hpp"
#include "xrun/types.hpp"

namespace xrun::results {

// With fewer runs, putting the two halves together costs more than the second thread saves.
constexpr int runs_worth_two_threads = 30'000;

// Finds runs in the index. Call it inside a transaction.
Page<RunNumber> search_runs(SQLite::Database& db, const Catalog& catalog, const Query& query,
                            const Path& root = {});

}  // namespace xrun::results
