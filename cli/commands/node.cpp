#include "cli/commands/commands.hpp"
#include "node/supervisor.hpp"
#include "node/warm/warm_program.hpp"

namespace xrun::cli {
namespace {

void declare_supervisor(Arguments& arguments, std::string& spec, node::SupervisorOptions& options) {
  arguments.option("--spec", spec, "The job's spec");
  arguments.require("--spec");
  arguments.option("--endpoint", options.endpoint,
                   "HOST[:PORT] of node 0, if the spec does not say");
}

}  // namespace

int node_command(Arguments& arguments) {
  std::string spec;
  node::SupervisorOptions options;
  int node_rank = 0;
  declare_supervisor(arguments, spec, options);
  arguments.option("--node-rank", node_rank, "This machine's number, from 0");
  arguments.flag("--lifeline", options.has_lifeline, "For the local launcher only");
  if (!arguments.parse()) return exit_success;
  options.spec_file = spec;
  return node::run_node(options, node_rank);
}

int worker_command(Arguments& arguments) {
  std::string spec;
  node::SupervisorOptions options;
  declare_supervisor(arguments, spec, options);
  if (!arguments.parse()) return exit_success;
  options.spec_file = spec;
  return node::run_lone_worker(options);
}

int keep_command(Arguments& arguments) {
  int program = 0;
  std::string grace;
  arguments.option("--program", program, "A child that a warm server has forked");
  arguments.option("--grace", grace, "Seconds from SIGTERM to SIGKILL");
  arguments.require("--program");
  if (!arguments.parse()) return exit_success;
  return node::run_keeper(program, Seconds(std::stod(grace)));
}

}  // namespace xrun::cli
