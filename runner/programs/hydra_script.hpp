#pragma once

#include "base/host.hpp"
#include "job/hydra_inputs.hpp"
#include "runner/programs/program.hpp"

namespace xrun::runner {

// The name of a primary config that no tree has.
inline constexpr const char* no_config_name = "(no config_name)";

// Returns the program for a command that starts a `@hydra.main` script, or else null. `mode` is the
// value of --hydra. With it the command must start such a script. The tree is what -cp and -cn say,
// or else the decorator. If the source does not tell, or the project has a ConfigStore, the script
// is asked. Throws a UsageError.
std::shared_ptr<Program> find_hydra_script(const std::vector<std::string>& command,
                                           const std::string& mode, const ConfigOptions& options);

// A program that is made again from a stored job composes nothing, and so needs no tree. `store`
// holds a part of the tree.
std::shared_ptr<Program> hydra_program(job::HydraOptions script, config::Tree tree = {},
                                       std::shared_ptr<ScratchDir> store = {});

// If the job's config has a Lightning Trainer or Fabric, gives the job the shape that it asks for.
// Throws a UsageError if the launcher's settings say otherwise, or if Lightning would not use the
// ranks that it is given.
void shape_for_lightning(JobContext& job);

}  // namespace xrun::runner
