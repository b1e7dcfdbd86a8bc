#pragma once

#include <cstdint>

#include "xrun/types.hpp"

namespace xrun::results {

// Returns the bytes of the files in a folder, at any depth, or those of one file. It follows no
// link, and counts a file with several names once. What is missing or unreadable has none.
std::uint64_t size_of_tree(const Path& path);

}  // namespace xrun::results
