#pragma once

#include <string>

#include "xrun/job/files.hpp"

namespace xrun::trainer {

// A missing file is an error too.
std::string read_whole(const job::Path& path);
// Returns once what was written would survive a power cut.
void sync_to_disk(const job::Fd& file, const job::Path& path);
// The bytes themselves, unless they are gzip data. `name` is for errors.
std::string gunzip(std::string bytes, const std::string& name);

}  // namespace xrun::trainer
