#pragma once

#include <optional>
#include <string>

#include "xrun/config/resolve.hpp"
#include "xrun/launchers/launcher.hpp"

namespace xrun::runner {

// The arguments of the Lightning Trainer or Fabric in a config that decide a job's shape.
class LightningTrainer {
 public:
  // `resolver` belongs to `config`.
  static std::optional<LightningTrainer> find(const config::Value& config,
                                              config::Resolver& resolver);

  // Fills in the shape in `settings`, the frozen node `xrun.launcher`. Throws a UsageError where
  // that says otherwise already, or where Lightning would not use the ranks that it is given.
  void shape(config::Value& settings, const launchers::Launcher& launcher) const;

  bool operator==(const LightningTrainer&) const = default;

 private:
  struct Argument {
    std::string key;
    bool is_given = false;
    std::optional<std::string> text;  // none if only the script can resolve it
    bool reads_environment = false;   // so a rank may see another value

    bool operator==(const Argument&) const = default;
  };

  std::optional<int> device_count(const config::Value& settings,
                                  const launchers::Launcher& launcher) const;
  static void agree(config::Value& settings, const std::string& setting, const Argument& argument,
                    std::optional<int> count);

  std::string variable_prefix_;  // of the variables that stand in for absent arguments
  Argument accelerator_;
  Argument devices_;
  Argument nodes_;
  Argument strategy_;
};

}  // namespace xrun::runner
