#pragma once

#include <string>

#include "runner/db/query.hpp"
#include "runner/db/sqlite.hpp"

namespace xrun::runner {

// Runs one SELECT over the public views. Anything else, and any mistake in it, is a UsageError.
ValueTable run_select(sqlite::Connection& db, const std::string& sql);

}  // namespace xrun::runner
