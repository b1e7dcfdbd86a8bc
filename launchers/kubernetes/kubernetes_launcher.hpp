#pragma once

#include "xrun/launchers/registry.hpp"

namespace xrun::launchers {

// Runs each job as an Indexed Job or a Kubeflow PyTorchJob, through kubectl.
LauncherKind kubernetes_launcher();

}  // namespace xrun::launchers
