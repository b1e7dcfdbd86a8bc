#pragma once

#include <string>

#include "runner/db/query.hpp"

namespace SQLite {
class Database;
}

namespace xrun::runner {

// Runs one SELECT over the public views. Anything else, and any mistake in it, is a UsageError.
ValueTable run_select(SQLite::Database& db, const std::string& sql);

}  // namespace xrun::runner
