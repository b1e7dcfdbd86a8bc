#pragma once

#include <string>
#include <vector>

#include "results/run.hpp"
#include "xrun/job/layout.hpp"

namespace xrun::results {

// Brings the summaries up to what a job has logged, and returns notices on what is missing from
// them. `cursor` starts empty, and holds all that the next call needs. A caller that has just read
// the job's history may give it.
//
// Memory does not grow with the points, except for those of repeats. If a point replaces a minimum
// or a maximum, the rewritten part of that series goes through a temporary file.
std::vector<std::string> update_summaries(const job::JobDir& dir, MetricSummaries& summaries,
                                          std::string& cursor,
                                          const job::History* history = nullptr);

}  // namespace xrun::results
