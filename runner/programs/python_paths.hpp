#pragma once

#include <string>
#include <vector>

#include "xrun/types.hpp"

namespace xrun::runner {

// Returns the folders and modules that are installed as editable in the environment of a program,
// and in that of the Python on `path`. It starts no Python.
std::vector<Path> editable_installs(const std::string& program, const std::string& path,
                                    const Path& workdir);

// A Python script that a command starts.
struct ScriptInCommand {
  std::string word;  // as the user named it
  Path file;         // empty if it is not on this machine
  std::vector<std::string> arguments;
  bool is_wrapped = false;  // a shell script or `sh -c` starts it
};

// Finds the script in `python FILE`, `python -m MODULE` or a console script, also after a prefix
// such as `uv run`, or as the only one in a shell script.
ScriptInCommand locate_script(const std::vector<std::string>& command, const Path& workdir);

}  // namespace xrun::runner
