#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "job/sweep.hpp"
#include "xrun/config/composer.hpp"

namespace xrun::runner {

// The search that `xrun.sweeper` asks for or, failing that, a tree written for Hydra's Optuna
// sweeper. Nothing for a plain grid. Throws a UsageError.
std::optional<job::SearchSettings> search_settings(const config::Composition& composition,
                                                   bool multirun);

// The keys of `xrun.sweeper`, each with the words that it may be, if it is a word.
const std::map<std::string, std::vector<std::string>>& sweeper_keys();

// The value of `sweeper.trials`, checked.
int trials_setting(const config::Value& value);

}  // namespace xrun::runner
