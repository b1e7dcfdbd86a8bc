#pragma once

#include <string>
#include <vector>

#include "xrun/config/value.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::launchers::slurm {

// The settings that only this launcher has. docs/slurm.md gives their meaning.
struct Options {
  struct Extra {
    std::string name;   // sbatch's long option, less its dashes
    std::string value;  // empty for a flag
    bool is_wanted = true;
  };

  std::vector<Extra> sbatch;  // with partition, account, qos and constraint
  std::string gpu_type;
  std::vector<std::string> setup;
  int max_requeues = 3;
  std::string name_prefix = "xrun";

  // Throws a UsageError.
  static Options parse(const config::Value& options);
  static Options of(const job::JobSpec& spec);

  // The value of one of sbatch's options; empty if it is not given.
  std::string sbatch_value(const std::string& name) const;
};

}  // namespace xrun::launchers::slurm
