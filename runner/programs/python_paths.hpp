#pragma once

#include <string>
#include <vector>

#include "xrun/types.hpp"

namespace xrun::runner {

// Returns the folders and modules that are installed as editable in the environment of a program,
// and in that of the Python on `path`. It starts no Python.
std::vector<Path> editable_installs(const std::string& program, const std::string& path,
                                    const Path& workdir);

}  // namespace xrun::runner
