#pragma once

#include <string>
#include <vector>

#include "job/sweep.hpp"
#include "runner/db/run.hpp"
#include "runner/terminal/style.hpp"

namespace xrun::runner {

// The best value so far against trials, then the best run and the command that repeats it. Only
// trials that succeeded count. Empty if the sweep is no search, or none has a score.
std::string render_search(const job::SweepDir& dir, const std::vector<Run>& runs,
                          const Screen& screen);

}  // namespace xrun::runner
