#pragma once

#include <string>

#include "base/files.hpp"

namespace xrun::trainer {

// Reads a whole file, through zlib if it is gzip data. A missing file is an Error.
std::string read_decompressed(const Path& path);
// Returns once what was written would survive a power cut.
void sync_to_disk(const Fd& file, const Path& path);

}  // namespace xrun::trainer
