#pragma once

#include <string>

#include "base/files.hpp"

namespace xrun::trainer {

// A missing file is an error too.
std::string read_whole(const Path& path);
// Returns once what was written would survive a power cut.
void sync_to_disk(const Fd& file, const Path& path);
// The bytes themselves, unless they are gzip data. `name` is for errors.
std::string gunzip(std::string bytes, const std::string& name);

}  // namespace xrun::trainer
