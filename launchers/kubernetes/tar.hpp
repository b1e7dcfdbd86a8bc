#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "xrun/job/layout.hpp"

// A job's whole directory as a tar archive. xrun writes it itself, so that an image needs no tar.
// The last entry is job.json, which shows that the archive is whole.
namespace xrun::launchers::kubernetes {

void write_tar(const job::JobDir& dir, int descriptor);

// Adds the files to `dir`, each by rename, and returns their total size. It leaves out job.json,
// which would make readers prefer this copy to the mirror. `read` gives no bytes at the end.
// Throws an Error if the archive is cut short or names a place outside `dir`.
std::uint64_t extract_tar(const job::JobDir& dir, const std::function<std::string()>& read);

}  // namespace xrun::launchers::kubernetes
