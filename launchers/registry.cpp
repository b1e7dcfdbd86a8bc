#include "launchers/registry.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "config/error.hpp"
#include "launchers/local/local_launcher.hpp"
#include "launchers/manual/manual_launcher.hpp"

namespace xrun::launchers {

const std::vector<LauncherKind>& builtin_launchers() {
  static const std::vector<LauncherKind> kinds = {
      local_launcher(),
      manual_launcher(),
  };
  return kinds;
}

const LauncherKind& find_launcher(const std::string& name) {
  std::vector<std::string> names;
  for (const LauncherKind& kind : builtin_launchers()) {
    if (kind.name == name) return kind;
    names.push_back(kind.name);
  }
  throw UsageError(fmt::format("there is no launcher '{}'.{} The launchers are {}.", name,
                               did_you_mean(name, names), fmt::join(names, ", ")));
}

}  // namespace xrun::launchers
