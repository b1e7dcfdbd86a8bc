#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>

#include "xrun/launchers/registry.hpp"

namespace xrun::runner {

// The launchers of one sweep, each made when it is first needed.
class LauncherSet {
 public:
  explicit LauncherSet(launchers::LauncherContext context) : context_(std::move(context)) {}

  launchers::Launcher& operator[](const std::string& name) {
    if (!made_.contains(name)) made_.emplace(name, launchers::find_launcher(name).make(context_));
    return *made_.at(name);
  }

  auto begin() const { return made_.begin(); }
  auto end() const { return made_.end(); }

 private:
  launchers::LauncherContext context_;
  std::map<std::string, std::unique_ptr<launchers::Launcher>> made_;
};

}  // namespace xrun::runner
