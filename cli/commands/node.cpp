#include <chrono>
#include <thread>

#include "base/terminal.hpp"
#include "cli/commands/commands.hpp"
#include "job/parent.hpp"
#include "node/supervisor.hpp"
#include "node/warm/warm_program.hpp"
#include "xrun/error.hpp"

namespace xrun::cli {
namespace {

void declare_supervisor(Arguments& arguments, std::string& spec, node::SupervisorOptions& options) {
  arguments.option("--spec", spec, "The job's spec");
  arguments.require("--spec");
  arguments.option("--endpoint", options.endpoint,
                   "HOST[:PORT] of node 0, if the spec does not say");
}

// The user may start a job's nodes before its parent has succeeded.
void wait_for_parent(const job::JobSpec& spec) {
  const job::SweepDir sweep{Path(spec.dir).parent_path()};
  // A machine that does not see the root cannot tell, so there the user's word counts.
  if (!spec.started_by_hand || size_of(sweep.manifest()) == 0 ||
      !job::needs_parent(spec, job::read_history({spec.dir}).attempts.size()))
    return;
  job::ParentWatch parents(sweep.path.parent_path());
  job::SweepState records(sweep, spec.index + 1);
  for (bool is_first = true;; is_first = false) {
    const job::Outcome parent = parents.state_of(*spec.parent).outcome;
    if (parent.status == job::Status::succeeded) return;
    if (job::has_ended(parent.status))
      throw Error("the job does not start, since " +
                  job::cancelled_for(*spec.parent, parent).failure->reason);
    records.refresh();
    if (records[spec.index].outcome)
      throw Error("the job was cancelled before its parent had succeeded");
    if (is_first) tell("waiting for the parent " + spec.parent->name() + " to succeed");
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
  }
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
  if (!options.has_lifeline) wait_for_parent(job::read_spec(spec));
  return node::run_node(options, node_rank);
}

int worker_command(Arguments& arguments) {
  std::string spec;
  node::SupervisorOptions options;
  declare_supervisor(arguments, spec, options);
  if (!arguments.parse()) return exit_success;
  options.spec_file = spec;
  wait_for_parent(job::read_spec(spec));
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
