#include "launchers/node/supervisor.hpp"
#include "launchers/node/worker.hpp"
#include "runner/commands/commands.hpp"

namespace xrun::runner {
namespace {

void declare_supervisor(Arguments& arguments, std::string& spec,
                        launchers::SupervisorOptions& options) {
  arguments.option("--spec", spec, "The job's spec");
  arguments.require("--spec");
  arguments.option("--endpoint", options.endpoint,
                   "HOST[:PORT] of node 0, if the spec does not say");
}

}  // namespace

int node_command(Arguments& arguments) {
  std::string spec;
  launchers::SupervisorOptions options;
  int node_rank = 0;
  declare_supervisor(arguments, spec, options);
  arguments.option("--node-rank", node_rank, "This machine's number, from 0");
  arguments.flag("--lifeline", options.has_lifeline, "For the local launcher only");
  if (!arguments.parse()) return exit_success;
  options.spec_file = spec;
  return launchers::run_node(options, node_rank);
}

int worker_command(Arguments& arguments) {
  std::string spec;
  std::string scratch;
  launchers::SupervisorOptions options;
  declare_supervisor(arguments, spec, options);
  arguments.option("--supervised", scratch, "For 'xrun node' only");
  if (!arguments.parse()) return exit_success;
  options.spec_file = spec;
  return scratch.empty() ? launchers::run_lone_worker(options)
                         : launchers::run_supervised_worker(spec, scratch);
}

}  // namespace xrun::runner
