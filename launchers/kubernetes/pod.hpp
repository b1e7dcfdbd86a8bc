#pragma once

#include "launchers/builtin.hpp"

// What xrun does inside a pod.
namespace xrun::launchers::kubernetes {

// A pod's exit status when it was asked to stop, and is to be replaced. Kubeflow replaces a pod
// only for a status above 127, so this is not the supervisor's own.
inline constexpr int pod_interrupted = 143;

// `xrun pod ACTION`. The action `node` runs a job, and the others serve the launcher.
HelperCommand pod_command();

}  // namespace xrun::launchers::kubernetes
