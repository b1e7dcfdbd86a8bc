#pragma once

#include <vector>

#include "job/space.hpp"

namespace xrun::results {

// Returns, for each dimension, the share of the scores' variance over the space that this dimension
// explains by itself. This is functional ANOVA on a random forest (Hutter et al., 2014), and it is
// exact for points that fill a grid. The scores must be finite. It returns nothing if they are all
// equal, or too few to tell.
std::vector<double> variance_shares(const std::vector<job::Point>& points,
                                    std::vector<double> scores);

}  // namespace xrun::results
