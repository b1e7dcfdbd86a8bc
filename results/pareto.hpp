#pragma once

#include <cstddef>
#include <vector>

namespace xrun::results {

// One number for each objective. Lower is better, and none is NaN.
using Losses = std::vector<double>;

// Returns those of the `candidates`, which are positions in `all`, that no other one beats. To beat
// is to be better in one objective and worse in none. They are sorted by their losses, and equals
// keep their order.
std::vector<std::size_t> pareto_front(const std::vector<Losses>& all,
                                      std::vector<std::size_t> candidates);

}  // namespace xrun::results
