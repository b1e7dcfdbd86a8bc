#pragma once

#include <optional>
#include <span>
#include <string>

#include "launchers/slurm/answers.hpp"
#include "launchers/slurm/tracked.hpp"

namespace xrun::launchers::slurm {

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
