#pragma once

#include <string>
#include <vector>

#include "node/program.hpp"
#include "xrun/config/resolve.hpp"

namespace xrun::node {

// The arguments that give one rank of a `@hydra.main` script the job's config and directory, after
// writing the file that they name. Only rank 0 writes `.hydra`, and each rank has its own log
// files.
std::vector<std::string> prepare_hydra_rank(const job::JobSpec& spec, const Placement& placement,
                                            const config::WorkerFacts& facts);

}  // namespace xrun::node
