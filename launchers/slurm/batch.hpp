#pragma once

#include <string>

#include "xrun/job/layout.hpp"

namespace xrun::launchers::slurm {

// `xrun slurm-job`: what a batch script becomes. It runs the job's step, requeues the job if that
// is interrupted, and leaves word of how it ended. It returns the status that Slurm is to record.
// SIGUSR1 stops the workers and requeues, SIGUSR2 stops them and cancels, and SIGQUIT kills them
// and cancels.
int run_batch(const job::SweepDir& sweep, const std::string& array, int index);

}  // namespace xrun::launchers::slurm
