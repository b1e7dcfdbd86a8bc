#pragma once

#include <string>
#include <string_view>

#include "xrun/types.hpp"

namespace xrun::node {

// A supervisor's exit statuses. The last tells a scheduler that running the job again makes sense.
inline constexpr int node_succeeded = 0;
inline constexpr int node_failed = 1;
inline constexpr int node_interrupted = 75;

// The descriptors that the local launcher gives a supervisor, after the standard three.
inline constexpr int lifeline_fd = 3;     // the job stops when this closes or delivers a reason
inline constexpr int reservation_fd = 4;  // holds the job's cores and GPUs
inline constexpr int pool_fd = 5;         // leads to the WarmPool, if this variable is set:
inline constexpr const char* pool_variable = "XRUN_HAS_POOL";

struct SupervisorOptions {
  Path spec_file;
  std::string endpoint;  // replaces the spec's
  bool has_lifeline = false;
  bool has_pool = false;
};

// `xrun node`: runs one machine's ranks of a job, and returns when the job is over for it and none
// of its processes is left. SIGTERM, SIGINT, SIGHUP, SIGUSR1 and SIGUSR2 stop the ranks gently;
// SIGQUIT or a second SIGINT kills them. If the job did not succeed it says why on stderr.
int run_node(const SupervisorOptions& options, int node_rank);

// Returns the reason that a supervisor wrote to stderr, or else the last line of `errors`.
std::string reason_in(std::string_view errors);

// `xrun worker` under torchrun, srun or mpirun: does what run_node() does, for the one rank that
// they name.
int run_lone_worker(const SupervisorOptions& options);

}  // namespace xrun::node
