#include <fmt/format.h>

#include "base/terminal.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/run_options.hpp"
#include "cli/follow.hpp"
#include "cli/views/log_follower.hpp"
#include "xrun/error.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::cli {

int logs_command(Arguments& arguments) {
  RunOptions options;
  bool follows = false;
  int rank = 0;
  options.declare(arguments);
  arguments.flag("-f,--follow", follows, "Go on until the job ends");
  arguments.option("--rank", rank, "Whose output (default: 0)");
  if (!arguments.parse()) return exit_success;
  const results::Run run = options.one_run(options.name());
  const job::SweepDir sweep = options.sweep_of(run);
  const int ranks = job::read_spec(sweep.spec(run.index)).resources.world_size();
  if (rank < 0 || rank >= ranks)
    throw UsageError(fmt::format("run {} has the ranks 0 to {}", run.id, ranks - 1));
  LogFollower log;
  const auto copy = [&] { log.copy_rest(sweep.readable(run.index).log(rank)); };
  if (follows) watch_quietly({sweep, run.index}, copy);
  copy();
  write_result("");  // fails if the log could not be written
  if (!follows && run.attempts == 0)
    tell(fmt::format("run {} has not started; see 'xrun show {}'", run.id, run.id));
  return exit_success;
}

}  // namespace xrun::cli
