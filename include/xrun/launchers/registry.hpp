#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "xrun/launchers/launcher.hpp"

namespace xrun::launchers {

struct Finding;  // a result of `xrun doctor`, which only xrun's own launchers can make

// A hidden command of xrun, which a launcher runs on its nodes.
struct HelperCommand {
  std::string name;
  // The command line has one of these words, which tells it from an application's own.
  std::vector<std::string> markers;
  // Gets the words from the name on, and returns the exit status.
  int (*run)(const std::vector<std::string>& words) = nullptr;

  bool matches(const std::vector<std::string>& words) const;
};

struct LauncherKind {
  std::string name;
  std::vector<std::string> keys;  // its own settings, beside those that all launchers share
  std::function<std::unique_ptr<Launcher>(LauncherContext)> make;
  std::vector<HelperCommand> helpers;
  // Checks the scheduler for `xrun doctor`. `settings` is the frozen node xrun.launcher.
  Finding (*probe)(const config::Value& settings, bool is_chosen) = nullptr;
};

// Adds a launcher to this program's own, in place of any of that name.
// Call it before xrun::main() or xrun::init().
void add_launcher(LauncherKind kind);
const std::vector<LauncherKind>& builtin_launchers();
std::vector<HelperCommand> helper_commands();
// The built-in ones, then the plugins on PATH.
std::vector<std::string> launcher_names();

// A built-in launcher, or else the plugin xrun-launcher-NAME. Throws a UsageError that lists the
// launchers, if there is none of this name.
const LauncherKind& find_launcher(const std::string& name);

}  // namespace xrun::launchers
