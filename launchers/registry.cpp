#include "xrun/launchers/registry.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "launchers/external/external_launcher.hpp"
#include "launchers/kubernetes/kubernetes_launcher.hpp"
#include "launchers/local/local_launcher.hpp"
#include "launchers/manual/manual_launcher.hpp"
#include "launchers/slurm/slurm_launcher.hpp"
#include "xrun/error.hpp"

namespace xrun::launchers {
namespace {

std::vector<LauncherKind>& kinds_of_this_program() {
  static std::vector<LauncherKind> kinds = {
      local_launcher(),
      kubernetes_launcher(),
      manual_launcher(),
      slurm_launcher(),
  };
  return kinds;
}

}  // namespace

void add_launcher(LauncherKind kind) {
  std::erase_if(kinds_of_this_program(),
                [&](const auto& other) { return other.name == kind.name; });
  kinds_of_this_program().push_back(std::move(kind));
}

const std::vector<LauncherKind>& builtin_launchers() { return kinds_of_this_program(); }

std::vector<std::string> launcher_names() {
  std::vector<std::string> names;
  for (const LauncherKind& kind : builtin_launchers()) names.push_back(kind.name);
  for (std::string& name : external_launcher_names()) names.push_back(std::move(name));
  return names;
}

const LauncherKind& find_launcher(const std::string& name) {
  for (const LauncherKind& kind : builtin_launchers()) {
    if (kind.name == name) return kind;
  }
  static std::map<std::string, LauncherKind> plugins;
  if (const auto known = plugins.find(name); known != plugins.end()) return known->second;
  if (auto plugin = external_launcher(name)) return plugins[name] = std::move(*plugin);
  const std::vector<std::string> names = launcher_names();
  throw UsageError(
      fmt::format("there is no launcher '{0}'.{1} The launchers are {2}; a program "
                  "xrun-launcher-{0} on PATH would add it.",
                  name, did_you_mean(name, names), fmt::join(names, ", ")));
}

}  // namespace xrun::launchers
