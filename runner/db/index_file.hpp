#pragma once

#include <memory>

#include "job/files.hpp"

namespace SQLite {
class Database;
}

// The SQLite file of a root. It lies in the root, or on the local disk if the root is read-only or
// on a network, where SQLite's locks cannot be trusted. Trouble with it is a SQLite::Exception.
namespace xrun::runner {

using Index = std::unique_ptr<SQLite::Database>;

Index open_index(const job::Path& root);
// Checks all of the file, and starts an empty one unless it is sound and of this version.
Index open_repaired_index(const job::Path& root);
Index index_in_memory();

// If the file is no longer the one under its name.
void throw_if_replaced(SQLite::Database& db);
// For contents that SQLite takes, but that xrun cannot have written.
[[noreturn]] void throw_damaged(const char* what);

}  // namespace xrun::runner
