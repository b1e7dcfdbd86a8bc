#pragma once

#include "xrun/job/spec.hpp"

namespace xrun::node {

// Makes the job's directory with its first files, or checks that the one there is this run's.
// Only rank 0's worker calls it.
void claim_directory(const job::JobSpec& spec);

// Whether this machine sees the directory that rank 0 made.
bool sees_directory(const job::JobSpec& spec);

}  // namespace xrun::node
