#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "xrun/config/composer.hpp"
#include "xrun/launchers/launcher.hpp"

// These two steps take most of the time that a large sweep's submission takes.
namespace xrun::runner {

// Writes compositions as the YAML of job::Recipe. Most of that is the `hydra` node, whose parts
// rarely differ from the job before, so their text is kept.
class RecipeWriter {
 public:
  std::string operator()(const config::Composition& composition);

 private:
  std::map<std::string, std::pair<config::Value, std::string>> hydra_parts_;
};

// Writes the specs of a sweep that has no manifest yet. Nobody reads them before that, so they need
// no rename.
void write_specs(const job::SweepDir& dir, const std::vector<launchers::Job>& jobs);

}  // namespace xrun::runner
