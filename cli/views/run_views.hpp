#pragma once

#include <string>
#include <vector>

#include "base/terminal.hpp"
#include "results/columns.hpp"
#include "results/run.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::cli {

// Renders the reason, and below it the rank's last lines.
std::string render_failure(const job::Failure& failure, const Screen& screen);

// Renders a table of one sweep's jobs: what was swept, status, metrics and directory.
std::string render_sweep(const std::vector<results::Run>& runs, const Screen& screen);

// Returns what follows a value that is the mean of so many repeats, and nothing for one.
std::string mark_of_mean(std::int64_t repeats);
std::string format_last(const job::SeriesSummary& summary);

Colour colour_of(job::Status status);

}  // namespace xrun::cli
