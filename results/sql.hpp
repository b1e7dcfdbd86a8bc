#pragma once

#include <string>

#include "results/query.hpp"
#include "results/sqlite.hpp"

namespace xrun::results {

// Runs one SELECT over the public views. Anything else, and any mistake in it, is a UsageError.
ValueTable run_select(sqlite::Connection& db, const std::string& sql);

}  // namespace xrun::results
