#pragma once

#include <optional>
#include <string>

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

}  // namespace xrun::launchers::slurm
