#pragma once

#include <string>
#include <vector>

#include "xrun/job/spec.hpp"

// The job step in which each node of an allocation runs its supervisor.
namespace xrun::launchers::slurm {

// The srun command for it. If some node cannot see the spec or xrun, this first sends copies of
// them and the token to all nodes. Closing srun's input stops the job; a line before that says why.
std::vector<std::string> prepare_step(const job::JobSpec& spec, const Path& spec_file);

struct NodeOptions {
  std::string spec_file;
  std::string endpoint;
  bool is_copy = false;  // the spec's folder holds such copies, and is removed at the end
};

// `xrun slurm-node`: the step's task.
int run_step_task(const NodeOptions& options);

}  // namespace xrun::launchers::slurm
