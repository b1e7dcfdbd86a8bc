#pragma once

#include <optional>
#include <string>
#include <vector>

#include "job/imported.hpp"

// Reads the config of a run that Hydra or Lightning wrote.
namespace xrun::results {

// Secrets are masked in all of these.
struct ForeignSettings {
  // YAML. An interpolation keeps its text if its value depended on the environment, on the time or
  // on a resolver of the script's own, since that value is not known.
  std::string config = "{}\n";
  std::vector<std::string> overrides;
  std::string composition;  // a stored one that holds only the options of the config groups
  std::optional<std::size_t> number;  // in its multirun
  std::string problem;                // why a part of this is unknown
};

ForeignSettings read_foreign_settings(const job::ForeignRun& run);

// Says whether Hydra's output directory was the one that the script was started in.
bool is_projects_folder(const job::ForeignRun& run);

}  // namespace xrun::results
