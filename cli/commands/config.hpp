#pragma once

#include <map>
#include <string>
#include <vector>

#include "cli/arguments.hpp"
#include "runner/programs/program.hpp"

namespace xrun::cli {

using runner::ConfigOptions;

// Declares all of the flags but --json, which is left to the command.
void declare_config_options(Arguments& arguments, ConfigOptions& options);

// Prints what `xrun config` would, for --cfg. Nothing is printed unless every job composes.
void print_configs(const ConfigOptions& options, const config::Tree& tree);
using Groups = std::map<std::string, std::vector<std::string>>;
// Returns each group's options, with the launchers and sweepers that have no file.
Groups groups_of(config::Composer& composer, const std::vector<std::string>& overrides);
// Prints the tree's groups, their options and the config, for --help.
void print_tree_help(const ConfigOptions& options, const config::Tree& tree);

}  // namespace xrun::cli
