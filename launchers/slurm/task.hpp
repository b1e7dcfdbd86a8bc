#pragma once

#include "launchers/pack.hpp"
#include "launchers/slurm/client.hpp"

// One task of a job array: what it runs, how xrun finds it again, and how it learns the outcome.
namespace xrun::launchers::slurm {

// Where a job is in Slurm. It is stored before sbatch is called, so none is ever submitted twice.
struct Handle {
  std::string id;  // as in Row; empty until Slurm is known to have the job
  std::string array;
  int task = 0;
  std::string user;     // numeric
  std::string cluster;  // empty if it is not known

  std::string text() const;
  static std::optional<Handle> parse(const std::string& text);
};

// The files of one task of an array, in the sweep's folder slurm/. They stay after Slurm has
// forgotten the job.
struct TaskFiles {
  job::SweepDir sweep;
  std::string array;  // xrun's name for the array, unique in the sweep
  int task = 0;

  Path folder() const { return sweep.launcher_files("slurm"); }
  Path endings() const { return folder() / "ended"; }
  std::string stem() const { return array + "_" + std::to_string(task); }

  // xrun removes the script when it gives a submission up. If Slurm still runs it, it does nothing.
  Path script() const { return folder() / (array + ".sh"); }
  Path log() const { return folder() / (stem() + ".log"); }
  // How the job ended, once none of its processes is left and it is not to be requeued.
  Path ending() const { return endings() / stem(); }
  // The outcome that counts if the job ends without writing ending().
  Path fallback() const { return folder() / (stem() + ".json"); }
  PackFiles pack() const { return {ending()}; }
  // How often a pack had been requeued when one of its jobs last ended.
  Path progress() const { return folder() / (stem() + ".progress"); }
};

// A failure that only Slurm's log, from the offset `start` on, can explain.
job::Outcome failed_by_log(const TaskFiles& files, std::uint64_t start = 0);

// How a job that has left the queue ended. `row` is null if Slurm has forgotten it.
job::Outcome outcome_of(const Row* row, const TaskFiles& files);

// `xrun slurm-job --sweep DIR --array NAME --job INDEX[,INDEX...]` is what a batch script becomes.
// It runs the job's step, requeues the job if that is interrupted, and writes down how it ended. It
// returns the status that Slurm is to record. SIGUSR1 stops the workers and requeues, SIGUSR2 stops
// them and cancels, and SIGQUIT kills them and cancels.
int run_batch(const Words& words);

// `xrun slurm-node --spec FILE [--endpoint HOST] [--copy]` is the step's task, which runs a node's
// supervisor. With --copy, the spec's folder holds copies for this node, and is removed at the end.
int run_step_task(const Words& words);

// `xrun slurm-pack --sweep DIR --array NAME --job INDEX,...` is the step's task in a pack.
int run_pack_task(const Words& words);

}  // namespace xrun::launchers::slurm
