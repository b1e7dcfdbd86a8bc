#pragma once

#include "job/hydra_inputs.hpp"
#include "runner/programs/program.hpp"

namespace xrun::runner {

// The name of a primary config that no tree has.
inline constexpr const char* no_config_name = "(no config_name)";

// Finds the `@hydra.main` script in a command. Its tree is what -cp and -cn say, or else what its
// decorator says. `mode` is the value of --hydra. Throws a UsageError, also for words after the
// script's name that would make it compose or sweep on its own.
std::shared_ptr<Program> find_hydra_script(const std::vector<std::string>& command,
                                           const std::string& mode, const ConfigOptions& options);

// A program that is made again from a stored job composes nothing, and so needs no tree.
std::shared_ptr<Program> hydra_program(job::HydraOptions script, config::Tree tree = {});

// Whether the command names a script that has the decorator.
bool runs_hydra_script(const std::vector<std::string>& command, const ConfigOptions& options);

// If the job's config has a Lightning Trainer or Fabric, gives the job the shape that it asks for.
// Throws a UsageError if the launcher's settings say otherwise, or if Lightning would not use the
// ranks that it is given.
void shape_for_lightning(JobContext& job);

}  // namespace xrun::runner
