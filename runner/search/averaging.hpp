#pragma once

#include <vector>

#include "job/space.hpp"
#include "job/sweep.hpp"

namespace xrun::runner {

// Takes the sweeps of `sweeper.average_over` out of the overrides, and returns every combination of
// their values. It sets the search's `repeats`, and adds the keys that are zipped with the averaged
// ones. Throws a UsageError.
std::vector<job::Overrides> take_repeats(job::SearchSettings& search,
                                         config::SearchSpace& overrides);

}  // namespace xrun::runner
