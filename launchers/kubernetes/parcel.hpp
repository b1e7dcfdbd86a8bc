#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "xrun/job/layout.hpp"

// A job's whole directory as a stream of bytes, so that an image needs no tar. Each entry is a line
// "TYPE MODE NAME-LENGTH SIZE", the name, and the content; the type is d, f or l, and e ends it.
namespace xrun::launchers::kubernetes {

void pack(const job::JobDir& dir, const std::function<void(std::string_view)>& write);

// Adds the files to `dir`, each by rename, and returns their total size. It leaves out job.json,
// which would make readers prefer this copy to the mirror. `read` gives no bytes at the end.
// Throws an Error if the stream is cut short or names a place outside `dir`.
std::uint64_t unpack(const job::JobDir& dir, const std::function<std::string()>& read);

}  // namespace xrun::launchers::kubernetes
