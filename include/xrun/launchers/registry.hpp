#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "xrun/launchers/launcher.hpp"

namespace xrun::launchers {

struct LauncherKind {
  std::string name;
  std::vector<std::string> keys;  // its own, beside those that all launchers share
  std::function<std::unique_ptr<Launcher>(LauncherContext)> make;
};

// Adds a launcher to this program's own, in place of any of that name.
// Call it before xrun::main() or xrun::init().
void add_launcher(LauncherKind kind);
const std::vector<LauncherKind>& builtin_launchers();
// The built-in ones, then the plugins on PATH.
std::vector<std::string> launcher_names();

// A built-in launcher, or else the plugin xrun-launcher-NAME. Throws a UsageError that lists the
// launchers, if there is none of this name.
const LauncherKind& find_launcher(const std::string& name);

}  // namespace xrun::launchers
