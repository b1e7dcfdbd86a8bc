#include "launchers/registry.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "config/error.hpp"
#include "launchers/external/external_launcher.hpp"
#include "launchers/kubernetes/kubernetes_launcher.hpp"
#include "launchers/local/local_launcher.hpp"
#include "launchers/manual/manual_launcher.hpp"
#include "launchers/slurm/slurm_launcher.hpp"

namespace xrun::launchers {

const std::vector<LauncherKind>& builtin_launchers() {
  static const std::vector<LauncherKind> kinds = {
      local_launcher(),
      kubernetes_launcher(),
      manual_launcher(),
      slurm_launcher(),
  };
  return kinds;
}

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
