#pragma once

#include "job/sweep.hpp"
#include "runner/sweep/plan.hpp"
#include "xrun/config/sweep.hpp"

// The part of a search that is planned at submission. All errors are UsageErrors.
namespace xrun::runner {

// Returns the overrides of one possible job of a sweep, whichever sweeper it has.
std::vector<std::string> sample_overrides(const config::SearchSpace& space);

// Checks the whole space, then plans the first `count` trials of a search that samples. The driver
// makes the others.
void plan_first_trials(Plan& plan, const job::SearchSettings& search,
                       const config::SearchSpace& overrides, TaskComposer& composer, int count);

}  // namespace xrun::runner
