#pragma once

#include "launchers/builtin.hpp"

// What xrun does inside a pod.
namespace xrun::launchers::kubernetes {

// A pod's exit status when it was asked to stop, and is to be replaced. Kubeflow replaces a pod
// only for a status above 127, so this is not the supervisor's own.
inline constexpr int pod_interrupted = 143;

// Process 1 of a job's pod. It runs the supervisor, and on node 0 streams the job's files to
// stdout.
int run_pod(const Path& spec_file, const std::string& endpoint, int node_rank);

// Writes and flushes. Standard output is a pod's only way to the submitter, so this throws an Error
// if it fails.
void write_to_stdout(std::string_view bytes);

// `xrun pod ACTION`, where the action `node` is run_pod().
HelperCommand pod_command();

}  // namespace xrun::launchers::kubernetes
