#pragma once

#include <string>
#include <vector>

#include "runner/db/columns.hpp"
#include "runner/db/run.hpp"
#include "runner/terminal/style.hpp"
#include "xrun/job/events.hpp"

namespace xrun::runner {

// The reason, and below it the rank's last lines.
std::string render_failure(const job::Failure& failure, const Screen& screen);

// One sweep's jobs: what was swept, status, metrics and directory.
std::string render_sweep(const std::vector<Run>& runs, const Screen& screen);

}  // namespace xrun::runner
