#pragma once

#include <memory>

#include "runner/db/sqlite.hpp"
#include "xrun/job/files.hpp"

// The SQLite file of a root. It lies in the root, or on the local disk if the root is read-only or
// on a network, where SQLite's locks cannot be trusted. Trouble with it is a sqlite::Failure.
namespace xrun::runner {

using Index = std::unique_ptr<sqlite::Connection>;

Index open_index(const job::Path& root);
// Checks all of the file, and starts an empty one unless it is sound and of this version.
Index open_repaired_index(const job::Path& root);
Index index_in_memory();

}  // namespace xrun::runner
