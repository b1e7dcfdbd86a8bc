#pragma once

#include <map>
#include <string>
#include <vector>

#include "xrun/config/value.hpp"
#include "xrun/job/spec.hpp"

// How the ranks of a `@hydra.main` script get their config. New jobs are planned with this, and it
// is here because the reader of format 1 needs it too.
namespace xrun::job {

struct HydraOptions {
  enum class Mode {
    config,     // the script gets the config that xrun has composed
    overrides,  // the script gets the job's overrides, and composes for itself
  };

  Mode mode = Mode::config;
  std::string name;  // what Hydra calls the job; empty if the script was not found
  // The values of Hydra's flags. An empty one is not passed.
  std::string config_path;
  std::string config_name;
  std::string config_dir;
  bool is_wrapped = false;  // a shell script starts it
  std::string added_dir;    // the user's own --config-dir, where the tree has taken that flag

  // These convert from and to Recipe::options.
  static HydraOptions parse(std::map<std::string, std::string> stored);
  std::map<std::string, std::string> stored() const;
};

// Returns the inputs of a job of `ranks` ranks. `content` is the script's primary config or its
// list of overrides, as the mode says. Only rank 0 writes `.hydra`, and each rank has its own logs.
std::vector<RankInput> hydra_inputs(const HydraOptions& script, const config::Value& content,
                                    int ranks);

}  // namespace xrun::job
