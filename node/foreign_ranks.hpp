#pragma once

#include "xrun/job/spec.hpp"

namespace xrun::node {

// The rank that torchrun, mpirun or srun gave this process; 0 in a job of one rank that none of
// them started. Throws a UsageError if they started another shape than the job's.
int rank_from_environment(const job::Resources& shape);

}  // namespace xrun::node
