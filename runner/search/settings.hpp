#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "job/sweep.hpp"
#include "xrun/config/composer.hpp"

namespace xrun::runner {

// Reads `xrun.sweeper`, and takes what that leaves out from a tree that was written for Hydra's
// Optuna sweeper. Returns nothing for a plain grid. Throws a UsageError.
std::optional<job::SearchSettings> search_settings(const config::Composition& composition,
                                                   bool multirun, bool returns_value = false);

// Returns a line for the user, such as "a tpe search of 20 trials to minimize val/loss".
std::string describe_search(const job::SearchSettings& search);

// Returns the keys of `xrun.sweeper`. A key that takes one of a few words comes with those words.
const std::map<std::string, std::vector<std::string>>& sweeper_keys();

// Checks and returns the value of `sweeper.trials`.
int trials_setting(const config::Value& value);

}  // namespace xrun::runner
