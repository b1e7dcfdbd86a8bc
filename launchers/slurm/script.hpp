#pragma once

#include <span>
#include <string>
#include <vector>

#include "xrun/launchers/launcher.hpp"

// Turns the launcher's settings and a job's spec into a batch script. Nothing here has effects.
namespace xrun::launchers::slurm {

// The settings that only this launcher has. docs/slurm.md gives their meaning.
struct Options {
  struct Extra {
    std::string name;   // sbatch's long option, less its dashes
    std::string value;  // empty for a flag
    bool is_wanted = true;
  };

  std::vector<Extra> sbatch;      // with partition, account, qos and constraint
  std::vector<std::string> srun;  // as its command line takes them
  std::string image;
  std::string gpu_type;
  std::vector<std::string> setup;
  int max_requeues = 3;
  int pack = 1;
  std::optional<std::vector<Extra>> driver_job;  // with the options of sbatch that only it gets
  std::string name_prefix = "xrun";

  // Throws a UsageError.
  static Options parse(const config::Value& options);
  static Options of(const job::JobSpec& spec);

  // The value of one of sbatch's options; empty if it is not given.
  std::string sbatch_value(const std::string& name) const;
};

// Jobs of one shape that are submitted together. Each task runs the next job, or the next pack of
// them. A lone task is no array.
struct Array {
  job::SweepDir sweep;
  std::string name;  // see TaskFiles
  std::span<const Job> jobs;
  std::vector<std::string> after;  // the ids of Slurm jobs that must end first
  std::string parent;              // the dependency on the jobs' parent, if any
};

// Groups the jobs that can share a script, and so wait for the same parent. The groups are in the
// order of their first jobs.
std::vector<std::vector<Job>> group_by_shape(const std::vector<Job>& jobs);

// What Slurm calls an array. It holds the sweep's name, so no other job has it.
std::string job_name(const job::JobSpec& spec, const Options& options, const std::string& array);
// How long before the time limit workers are told to stop.
Seconds notice_before_limit(const job::Resources& resources);

// Returns the options as sbatch's command line takes them.
std::vector<std::string> sbatch_options(const Array& array);
std::string batch_script(const Array& array);

// Returns how many of a pack's jobs run at once, if Slurm grants it this many cores and bytes.
int side_by_side(const job::JobSpec& spec, int cores, std::uint64_t memory);

// The script of the small job that runs `command` to drive a sweep, and the options that it needs.
struct DriverScript {
  std::string name;
  std::vector<std::string> options;
  std::string text;
};
DriverScript driver_script(const job::SweepDir& sweep, const job::JobSpec& spec,
                           const std::vector<std::string>& command);

// An array that may still run, and how many of its jobs can do so at once.
struct EarlierArray {
  std::string id;
  int width = 0;
};

// The arrays that a new one of `size` jobs must wait for, so that at most `parallel` jobs run at
// once. `earlier` is oldest first; the newest are the ones that it may run beside.
std::vector<std::string> arrays_to_wait_for(const std::vector<EarlierArray>& earlier, int size,
                                            int parallel);

}  // namespace xrun::launchers::slurm
