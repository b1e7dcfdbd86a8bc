#pragma once

#include "job/sweep.hpp"
#include "launchers/slurm/answers.hpp"
#include "launchers/slurm/task_files.hpp"

namespace xrun::launchers::slurm {

// A failure that only Slurm's log, from the offset `start` on, can explain.
job::Outcome failed_by_log(const TaskFiles& files, std::uint64_t start = 0);

// How a job that has left the queue ended. `row` is null if Slurm has forgotten it.
job::Outcome verdict(const Row* row, const TaskFiles& files);

}  // namespace xrun::launchers::slurm
