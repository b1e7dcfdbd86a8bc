#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "xrun/job/layout.hpp"

// The other actions of `xrun pod`: what the launcher has done inside a pod, beside running a job.
namespace xrun::launchers::kubernetes {

// Flushes too. Standard output is a pod's only way home, so a failure is an Error.
void write_to_stdout(std::string_view bytes);

// Writes the frames of a job's files to stdout. `offsets` says where to start, as FILE=OFFSET.
void replay_files(const job::JobDir& dir, const std::vector<std::string>& offsets);
// Writes a job's directory to stdout, as a parcel.
void send_directory(const job::JobDir& dir);

// Has the pod that this runs in kill its ranks, with no grace.
void kill_ranks();

// Process 1 of a visitor. It returns once no command has run beside it for a while.
void idle_while_used();

// Copies this xrun and its libraries into the folder's bin/ and lib/.
void install_into(const Path& folder, bool with_trainer);

}  // namespace xrun::launchers::kubernetes
