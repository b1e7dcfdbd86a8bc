#pragma once

#include <map>
#include <string>
#include <vector>

#include "runner/arguments.hpp"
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
  bool json = false;  // declare() leaves this flag to the command

  void declare(Arguments& arguments);
  // `defaults`, changed by the flags that were given.
  config::Tree tree(config::Tree defaults) const;
};

// Prints what `xrun config` would, for --cfg. Nothing is printed unless every job composes.
void print_configs(const ConfigOptions& options, const config::Tree& tree);
using Groups = std::map<std::string, std::vector<std::string>>;
// Each group's options, with the launchers and sweepers that have no file.
Groups groups_of(config::Composer& composer, const std::vector<std::string>& overrides);
// Prints the tree's groups, their options and the config, for --help.
void print_tree_help(const ConfigOptions& options, const config::Tree& tree);

}  // namespace xrun::runner
