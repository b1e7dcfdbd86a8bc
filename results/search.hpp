#pragma once

#include "results/query.hpp"
#include "results/value_rows.hpp"
#include "xrun/types.hpp"

// Finds runs in the index. Call these inside a transaction.
namespace xrun::results {

Page<RunNumber> search_runs(SQLite::Database& db, const Catalog& catalog, const Query& query,
                            const Path& root = {});

// Runs a user's SELECT over the public views. Anything else, or a mistake in it, is a UsageError.
ValueTable run_select(SQLite::Database& db, const std::string& sql);

}  // namespace xrun::results
