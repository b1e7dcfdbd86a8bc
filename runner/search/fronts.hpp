#pragma once

#include <cstddef>
#include <vector>

#include "results/pareto.hpp"

namespace xrun::runner {

// Returns the positions of the `count` best of some trials with several objectives, best first. It
// takes the Pareto front, then the front of the rest, and so on. Within a front, the next trial is
// the one that adds the most hypervolume, so the chosen ones are spread along it.
std::vector<std::size_t> best_by_fronts(const std::vector<results::Losses>& all, std::size_t count);

}  // namespace xrun::runner
