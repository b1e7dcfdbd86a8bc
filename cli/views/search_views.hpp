#pragma once

#include <string>

#include "base/terminal.hpp"
#include "results/best.hpp"

namespace xrun::cli {

// Renders each trial that improved the score, then the best run and the command that repeats it.
// With several objectives it renders the Pareto front. The text is empty if no trial can be best.
std::string render_best(const job::SweepDir& dir, const results::Ranking& ranking,
                        const Screen& screen);

// These are for `xrun show SWEEP`: what follows its table of jobs, and its JSON. They take all runs
// of the sweep, and the text of --by.
std::string render_findings(const job::SweepDir& dir, const std::vector<results::Run>& runs,
                            const std::string& by, const Screen& screen);
std::string sweep_as_json(const job::SweepDir& dir, const std::vector<results::Run>& runs,
                          const std::string& by);

}  // namespace xrun::cli
