#pragma once

#include <optional>

#include "config/composer.hpp"
#include "job/sweep.hpp"

namespace xrun::runner {

// The search that `xrun.sweeper` asks for or, failing that, a tree written for Hydra's Optuna
// sweeper. Nothing for a plain grid. Throws a UsageError.
std::optional<job::SearchSettings> search_settings(const config::Composition& composition,
                                                   bool multirun);

// The value of `sweeper.trials`, checked.
int trials_setting(const config::Value& value);

}  // namespace xrun::runner
