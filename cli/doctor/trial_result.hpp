#pragma once

#include <string>

#include "cli/doctor/finding.hpp"
#include "job/sweep.hpp"

namespace xrun::cli::doctor {

// Adds what the files of the all-reduce's sweep tell: its speed, or the first cause of its failure.
// `lateness` says why it was cancelled, if its time ran out.
void judge_trial(Finding& found, const job::SweepDir& dir, const job::DriverRecord& record,
                 const std::string& lateness);

}  // namespace xrun::cli::doctor
