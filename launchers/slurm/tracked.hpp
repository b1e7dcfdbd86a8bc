#pragma once

#include <chrono>
#include <map>
#include <optional>

#include "launchers/slurm/handle.hpp"
#include "launchers/slurm/script.hpp"
#include "launchers/slurm/task_files.hpp"
#include "xrun/launchers/launcher.hpp"

namespace xrun::launchers::slurm {

using Time = std::chrono::time_point<std::chrono::steady_clock, Seconds>;

// An unfinished job, as its driver sees it.
struct Tracked {
  Job job;
  Options options;
  std::optional<Handle> handle;      // unset until it is given to sbatch
  std::optional<Time> kill_time;     // set once it is being cancelled: when its grace is over
  std::optional<Time> missed_since;  // of a submission that got no answer, in Slurm's queue
  bool stops_at_once = false;
  int lost_submissions = 0;

  // Whether Slurm is known to have taken it.
  bool is_accepted() const { return handle && !handle->id.empty(); }
  // These two are for a job that has been given to sbatch.
  std::string name() const { return job_name(*job, options, handle.value_or(Handle()).array); }
  TaskFiles files(const job::SweepDir& sweep) const {
    return handle ? TaskFiles{sweep, handle->array, handle->task} : TaskFiles{sweep};
  }
};

using TrackedJobs = std::map<int, Tracked>;

}  // namespace xrun::launchers::slurm
