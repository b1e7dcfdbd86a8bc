#pragma once

#include <functional>
#include <string>
#include <vector>

#include "config/resolve.hpp"
#include "launchers/node/program.hpp"

namespace xrun::launchers {

// `tree` with `change(value)` in place of each string that holds an interpolation.
config::Value map_interpolations(config::Value tree,
                                 const std::function<config::Value(const config::Value&)>& change);

// The arguments that give one rank of a `@hydra.main` script the job's config and directory, after
// writing the file that they name. Only rank 0 writes `.hydra`, and each rank has its own log
// files.
std::vector<std::string> prepare_hydra_rank(const job::JobSpec& spec, const Placement& placement,
                                            const config::WorkerFacts& facts);

}  // namespace xrun::launchers
