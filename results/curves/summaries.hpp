#pragma once

#include <string>

#include "results/run.hpp"
#include "xrun/job/layout.hpp"

namespace xrun::results {

// Adds the points that a job has logged since `cursor`, and moves the cursor on. The summaries are
// those of the job's curves, so a value that a later one replaced does not count.
//
// Memory does not grow with the points. If the very point that held a metric's minimum or maximum
// is replaced, that metric's curve goes through a temporary file, to find the next in line.
void update_summaries(const job::JobDir& dir, MetricSummaries& summaries, std::string& cursor);

}  // namespace xrun::results
