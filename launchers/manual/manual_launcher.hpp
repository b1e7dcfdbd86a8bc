#pragma once

#include "launchers/registry.hpp"

namespace xrun::launchers {

// Starts nothing: it prints the command to run on each machine, and follows the job's files.
LauncherKind manual_launcher();

}  // namespace xrun::launchers
