#pragma once

#include <string>
#include <vector>

#include "base/terminal.hpp"
#include "job/sweep.hpp"
#include "results/run.hpp"

namespace xrun::cli {

// Renders each trial that improved the score, then the best run and the command that repeats it.
// Only succeeded trials count. The text is empty if the sweep is no search, or none has a score.
std::string render_search(const job::SweepDir& dir, const std::vector<results::Run>& runs,
                          const Screen& screen);

}  // namespace xrun::cli
