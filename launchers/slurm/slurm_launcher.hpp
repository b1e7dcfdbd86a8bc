#pragma once

#include "xrun/launchers/registry.hpp"

namespace xrun::launchers {

// Runs a sweep as Slurm job arrays. The jobs need no driver once Slurm has taken them.
LauncherKind slurm_launcher();

}  // namespace xrun::launchers
