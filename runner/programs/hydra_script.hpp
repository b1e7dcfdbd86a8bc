#pragma once

#include <string>
#include <vector>

#include "runner/config_options.hpp"
#include "xrun/config/composer.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::runner {

// The name of a primary config that no tree has.
inline constexpr const char* no_config_name = "(no config_name)";

struct FoundScript {
  job::HydraScript script;
  config::Tree tree;
};

// Finds the `@hydra.main` script in a command, and its tree: what -cp and -cn say, or else its
// decorator. `mode` is the value of --hydra. Throws a UsageError, also for words after the script's
// name that would make it compose or sweep on its own.
FoundScript find_hydra_script(const std::vector<std::string>& command, const std::string& mode,
                              const ConfigOptions& options);

// Whether the command names a script that has the decorator.
bool runs_hydra_script(const std::vector<std::string>& command, const ConfigOptions& options);

}  // namespace xrun::runner
