#pragma once

#include <memory>

#include "base/files.hpp"
#include "results/sqlite.hpp"

// The SQLite file of a root. It lies in the root, or on the local disk if the root is read-only or
// on a network, where SQLite's locks cannot be trusted. Trouble with it is a sqlite::Failure.
namespace xrun::results {

using Index = std::unique_ptr<sqlite::Connection>;

Index open_index(const Path& root);
// Checks all of the file, and starts an empty one unless it is sound and of this version.
Index open_repaired_index(const Path& root);
Index index_in_memory();

}  // namespace xrun::results
