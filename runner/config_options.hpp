#pragma once

#include <string>
#include <vector>

#include "xrun/config/composer.hpp"

namespace xrun::runner {

// Hydra's flags and the overrides, as `config`, `train` and `run` take them.
struct ConfigOptions {
  std::string config_path;  // empty if not given, like the next two
  std::string config_name;
  std::string cfg;  // --cfg job|hydra|all
  std::vector<std::string> config_dirs;
  std::vector<std::string> overrides;
  bool multirun = false;
  bool resolve = false;
  bool json = false;

  // Returns `defaults`, changed by the flags that were given.
  config::Tree tree(config::Tree defaults) const;
};

}  // namespace xrun::runner
