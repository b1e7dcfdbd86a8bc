#include "runner/config_options.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "base/text.hpp"
#include "xrun/error.hpp"

namespace xrun::runner {

config::Tree ConfigOptions::tree(config::Tree defaults) const {
  if (!config_path.empty()) defaults.path = config_path;
  if (!config_name.empty()) defaults.name = config_name;
  // What the user names must exist.
  if (!config_path.empty() || !config_name.empty()) defaults.optional = false;
  if (std::error_code ignored; !config_path.empty() && !contains(config_path, "://") &&
                               !std::filesystem::is_directory(config_path, ignored)) {
    throw UsageError(
        fmt::format("--config-path: there is no folder '{}'. A relative path starts "
                    "from the working directory.",
                    config_path));
  }
  defaults.extra_dirs.insert(defaults.extra_dirs.end(), config_dirs.begin(), config_dirs.end());
  return defaults;
}

}  // namespace xrun::runner
