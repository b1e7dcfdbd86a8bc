#pragma once

#include "xrun/launchers/registry.hpp"

namespace xrun::launchers {

// Packs jobs onto this machine's cores and GPUs, in their order.
LauncherKind local_launcher();

}  // namespace xrun::launchers
