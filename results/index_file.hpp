#pragma once

#include <memory>
#include <string>

#include "xrun/types.hpp"

namespace SQLite {
class Database;
}

// Opens the SQLite file of a root. Trouble with that file is a SQLite::Exception, whereas trouble
// with a run's files is an xrun::Error.
namespace xrun::results {

using Index = std::shared_ptr<SQLite::Database>;

// SQLite's locks cannot be trusted on a network file system.
bool is_on_network(const Path& root);

// The index of a root that is read-only, or on a network file system, is kept on the local disk.
Index connect_to_index(const Path& root);
// Checks the whole file, and starts an empty one unless it is sound and of this version.
Index connect_to_repaired_index(const Path& root);
Index index_in_memory();
// Opens the file of `db` again, for another thread. Call it while `db` is reading in a transaction.
Index second_reader(const SQLite::Database& db);

// Throws if the open file is no longer the one under its name.
void check_not_replaced(SQLite::Database& db);
// Reports contents that SQLite accepts, but that xrun cannot have written.
[[noreturn]] void throw_damaged(const char* what);

}  // namespace xrun::results
