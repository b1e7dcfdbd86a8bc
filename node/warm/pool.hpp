#pragma once

#include <optional>

#include "xrun/job/spec.hpp"

// The pool is a child of the process that submits or drives a sweep, and ends with it. It passes
// each WarmRequest on to a server: a Python that has imported the script's packages, and forks.
// docs/architecture.md shows how the processes hang together.
namespace xrun::node {

// Returns the socket of this process's pool, or nothing if the job should start cold. It starts the
// pool if that pays, or if `starts_twice` says that the same command will soon run again.
std::optional<int> pool_for(const job::JobSpec& spec, bool starts_twice = false);

// Ends the pool and its servers. Programs that were forked from those go on.
void close_pool();

}  // namespace xrun::node
