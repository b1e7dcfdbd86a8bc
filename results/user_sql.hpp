#pragma once

#include "results/value_rows.hpp"

namespace xrun::results {

// Runs a user's SELECT over the public views. Anything else, or a mistake in it, is a UsageError.
ValueTable run_select(SQLite::Database& db, const std::string& sql);

}  // namespace xrun::results
