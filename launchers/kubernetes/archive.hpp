#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "base/files.hpp"

// The tar archives that go to pods and come from them. xrun writes and reads them itself, so that
// an image needs no tar. The last entry is job.json, which shows that an archive is whole.
namespace xrun::launchers::kubernetes {

// The file, link or folder for each name. The folders that lead to a name are added unasked.
using Entries = std::map<Path, Path>;

// Returns all that is in a folder, but for what `is_wanted` refuses, with all that is in that.
Entries entries_of(const Path& folder, const std::function<bool(const Path& name)>& is_wanted);
void write_tar(const Entries& entries, int descriptor);
std::string tar_of(const Entries& entries);

// Adds the files to `folder`, each by rename, and returns their total size. It leaves out job.json,
// which would make readers prefer a job's copy to its mirror. `read` gives no bytes at the end.
// Throws an Error if the archive is cut short or names a place outside `folder`.
std::uint64_t extract_tar(const Path& folder, const std::function<std::string()>& read);

}  // namespace xrun::launchers::kubernetes
