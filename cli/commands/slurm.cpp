#include "cli/commands/commands.hpp"
#include "launchers/slurm/batch.hpp"
#include "launchers/slurm/step.hpp"

namespace xrun::cli {

int slurm_job_command(Arguments& arguments) {
  std::string sweep;
  std::string array;
  int index = 0;
  arguments.option("--sweep", sweep, "The sweep's directory");
  arguments.option("--array", array, "The batch script's name");
  arguments.option("--job", index, "The job's index");
  return arguments.parse() ? launchers::slurm::run_batch({sweep}, array, index) : exit_success;
}

int slurm_node_command(Arguments& arguments) {
  launchers::slurm::NodeOptions options;
  arguments.option("--spec", options.spec_file, "The job's spec");
  arguments.option("--endpoint", options.endpoint, "The host of node 0");
  arguments.flag("--copy", options.is_copy, "The spec is a copy, to be removed at the end");
  return arguments.parse() ? launchers::slurm::run_step_task(options) : exit_success;
}

}  // namespace xrun::cli
