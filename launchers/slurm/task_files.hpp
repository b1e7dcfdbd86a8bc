#pragma once

#include <optional>
#include <string>

#include "xrun/job/events.hpp"
#include "xrun/job/layout.hpp"

namespace xrun::launchers::slurm {

// The files of one task of an array, in the sweep's folder slurm/. They outlast Slurm's memory.
struct TaskFiles {
  job::SweepDir sweep;
  std::string array;  // xrun's name for the array, unique in the sweep
  int task = 0;

  Path folder() const { return sweep.launcher_files("slurm"); }
  Path endings() const { return folder() / "ended"; }
  std::string stem() const { return array + "_" + std::to_string(task); }

  // Removed when xrun gives the submission up. Should Slurm run it all the same, it does nothing.
  Path script() const { return folder() / (array + ".sh"); }
  Path log() const { return folder() / (stem() + ".log"); }
  // How the job ended, once none of its processes is left and it is not to be requeued.
  Path ending() const { return endings() / stem(); }
  // How the job ended if nothing more is ever heard of it.
  Path last_word() const { return folder() / (stem() + ".json"); }
};

void write_outcome(const Path& file, const job::Outcome& outcome);
// Nothing if the file is missing or damaged.
std::optional<job::Outcome> read_outcome(const Path& file);

}  // namespace xrun::launchers::slurm
