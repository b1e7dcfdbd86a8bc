#pragma once

#include "xrun/launchers/registry.hpp"

namespace xrun::launchers {

// A handle is this, and how many attempts the job had made when it was submitted.
inline constexpr const char* manual_handle = "by hand after ";

// Starts nothing: it prints the command to run on each machine, and follows the job's files.
LauncherKind manual_launcher();

}  // namespace xrun::launchers
