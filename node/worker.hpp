#pragma once

#include "node/supervisor.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::node {

// The descriptors that a supervisor gives its workers, after the standard three.
inline constexpr int worker_control_fd = 3;
inline constexpr int worker_output_fd = 4;    // the reading end of the worker's own output
inline constexpr int worker_tripwire_fd = 5;  // the writing end of a pipe that nobody writes to
// The supervisor's lifeline and reservation follow if it has them, and then its pool's socket.
inline constexpr int worker_pool_fd = 8;

// Whether this machine sees the job's directory, which the worker of rank 0 makes.
bool sees_directory(const job::JobSpec& spec);

// Returns the folder that a rank has in the place of a job's directory that it cannot see. It is
// the same in all attempts, and stays unless it is empty.
Path stand_in_output(const job::JobSpec& spec, int rank);

// Is a worker, in a copy of the supervisor's process: runs one rank's program for one attempt, and
// returns once that and all its descendants are gone. If the supervisor goes away, it stops them.
int run_worker(const job::JobSpec& spec, const SupervisorOptions& options, const Path& scratch);

}  // namespace xrun::node
