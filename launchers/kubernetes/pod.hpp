#pragma once

#include <string>
#include <vector>

#include "job/layout.hpp"

// `xrun pod ...`: what runs inside pods.
namespace xrun::launchers::kubernetes {

// A pod's exit status when it was asked to stop, and is to be replaced. Kubeflow replaces a pod
// only for a status above 127, so this is not the supervisor's own.
inline constexpr int pod_interrupted = 143;

// Process 1 of a job's pod. It runs the supervisor, and on node 0 streams the job's files to
// stdout.
int run_pod(const job::Path& spec_file, const std::string& endpoint, int node_rank);

// Writes the frames of a job's files to stdout. `offsets` says where to start, as FILE=OFFSET.
void replay_files(const job::JobDir& dir, const std::vector<std::string>& offsets);
// Writes a job's directory to stdout, as a parcel.
void send_directory(const job::JobDir& dir);

// Has the pod that this runs in kill its ranks, with no grace.
void kill_ranks();

// Process 1 of a visitor. It returns once no command has run beside it for a while.
void idle_while_used();

// Copies bin/ and lib/ of the installation that this xrun belongs to.
void install_into(const job::Path& folder);

}  // namespace xrun::launchers::kubernetes
