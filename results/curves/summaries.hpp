#pragma once

#include <string>

#include "results/run.hpp"
#include "xrun/job/layout.hpp"

namespace xrun::results {

// Adds the points that a job has logged since `cursor`, and advances the cursor. The summaries are
// those of the job's series, so a value that a later one replaced does not count.
//
// Memory does not grow with the points. If a point replaces a metric's minimum or maximum, the
// rewritten part of that series goes through a temporary file, to find the new extremes.
void update_summaries(const job::JobDir& dir, MetricSummaries& summaries, std::string& cursor);

}  // namespace xrun::results
