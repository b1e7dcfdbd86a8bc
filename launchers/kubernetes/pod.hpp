#pragma once

#include "launchers/pack.hpp"

// What xrun does inside a pod.
namespace xrun::launchers::kubernetes {

// A pod's exit status when it was asked to stop, and is to be replaced. Kubeflow replaces a pod
// only for a status above 127, so this is not the supervisor's own.
inline constexpr int pod_interrupted = 143;
inline constexpr int pod_killed = 137;

// `xrun pod ACTION`. Its other actions serve the launcher.
HelperCommand pod_command();

// These are its actions `node` and `work`, which runs a pack. They return the exit status.
int run_node_pod(const Words& words);
int run_pack_pod(const Words& words);
PackFiles files_of_pack(const std::string& name);

// Writes a job's whole directory as a tar archive.
void write_job(const job::JobDir& dir, int descriptor);

}  // namespace xrun::launchers::kubernetes
