#pragma once

#include "launchers/slurm/script.hpp"
#include "launchers/slurm/task.hpp"

namespace xrun::launchers::slurm {

using Time = std::chrono::time_point<std::chrono::steady_clock, Seconds>;

// An unfinished job, as its driver sees it.
struct Tracked {
  Job job;
  Options options;
  std::optional<Handle> handle;      // unset until it is given to sbatch
  std::optional<Time> kill_time;     // set once it is being cancelled: when its grace is over
  std::optional<Time> missed_since;  // when squeue first lacked an unanswered submission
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

// Gives jobs to sbatch, in arrays that the site takes.
class Submitter {
 public:
  Submitter(const LauncherContext& context, TrackedJobs& jobs) : context_(context), jobs_(jobs) {}

  // Submits the jobs that have no handle. Those that Slurm refuses end. Those that it has no room
  // for yet stay, for a later call.
  void submit_waiting();
  // The scripts that it would submit to a site with Slurm's default limits.
  std::string describe(const std::vector<Job>& jobs) const;

 private:
  // Each returns why the remaining jobs must wait, or nothing.
  std::optional<std::string> submit_group(std::span<const Job> jobs, const Site& site);
  std::optional<std::string> obstacle(const Array& array) const;

  Submission submit_array(const Array& array, const Site& site);
  void take_answer(const Array& array, const Submission& answer);
  std::vector<EarlierArray> unfinished_arrays() const;

  const LauncherContext& context_;
  TrackedJobs& jobs_;
  std::optional<Site> site_;
  bool was_full_ = false;
  int arrays_announced_ = 0;
};

}  // namespace xrun::launchers::slurm
