#pragma once

#include <string>

#include "job/parent.hpp"
#include "launchers/slurm/script.hpp"
#include "launchers/slurm/task.hpp"

namespace xrun::launchers::slurm {

// Finds the Slurm jobs that a sweep's follow-up jobs depend on.
class ParentJobs {
 public:
  explicit ParentJobs(const job::SweepDir& sweep) : watch_(sweep.path.parent_path()) {}

  // Returns the job's dependency on its parent, if that must succeed and is unfinished in the same
  // Slurm.
  std::string dependency_of(const job::JobSpec& spec) {
    if (!spec.parent || !spec.parent->must_succeed) return "";
    const auto [outcome, text] = watch_.state_of(*spec.parent);
    const auto handle = Handle::parse(text);
    if (job::has_ended(outcome.status) || !handle) return "";
    const job::JobSpec parent =
        job::read_spec(watch_.sweep_of(*spec.parent).spec(spec.parent->index));
    if (parent.launcher != spec.launcher ||
        Options::of(parent).sbatch_value("clusters") != Options::of(spec).sbatch_value("clusters"))
      return "";
    // Another cluster that shares these files has other jobs with the same ids.
    if (cluster_.empty()) cluster_ = read_site().cluster;
    if (handle->cluster != cluster_ || handle->id.empty()) return "";
    // The status of a pack tells nothing of one job, so the child looks for itself.
    return (Options::of(parent).pack > 1 ? "afterany:" : "afterok:") + handle->id;
  }

 private:
  job::ParentWatch watch_;
  std::string cluster_;
};

}  // namespace xrun::launchers::slurm
