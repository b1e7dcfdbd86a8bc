#pragma once

#include <vector>

#include "runner/search/sampler.hpp"

namespace xrun::runner {

// Returns the trials of `sweeper.start_from` that lie in the space, scored by the new search's
// objectives, and tells the user how many they are. It spells out the names in `search`, since
// `last` will mean another sweep. Throws a UsageError for a sweep that has none.
std::vector<EarlierTrial> earlier_trials(const Path& root, job::SearchSettings& search,
                                         const Space& space);

}  // namespace xrun::runner
