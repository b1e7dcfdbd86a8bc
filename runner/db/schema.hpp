#pragma once

#include <memory>

#include "job/files.hpp"

namespace SQLite {
class Database;
}

namespace xrun::runner {

// Opens the index of a root, with the current schema. It lies in the root, or on the local disk if
// the root is read-only or on a network, where SQLite's locks cannot be trusted.
std::unique_ptr<SQLite::Database> open_index(const job::Path& root);

}  // namespace xrun::runner
