#include <fmt/format.h>

#include "runner/commands/commands.hpp"
#include "runner/commands/run_options.hpp"
#include "runner/sweep/follow.hpp"
#include "runner/terminal/style.hpp"

namespace xrun::runner {

int wait_command(Arguments& arguments) {
  RunOptions run;
  run.declare(arguments);
  return arguments.parse() ? wait_for_jobs(run.select()) : exit_success;
}

int cancel_command(Arguments& arguments) {
  RunOptions run;
  bool at_once = false;
  run.declare(arguments);
  arguments.flag("--kill", at_once, "Give the workers no time to save their work");
  return arguments.parse() ? cancel_jobs(run.select(), at_once) : exit_success;
}

int resume_command(Arguments& arguments) {
  RunOptions run;
  bool detach = false;
  run.declare(arguments);
  arguments.flag("--detach", detach, "Return once the jobs are submitted");
  return arguments.parse() ? resume_jobs(run.select(), detach) : exit_success;
}

int reindex_command(Arguments& arguments) {
  RunOptions run;
  run.declare_root(arguments);
  if (!arguments.parse()) return exit_success;
  RunDatabase(run.root()).rebuild();
  tell(fmt::format("{} run(s) in {}", run.database().runs().size(), short_path(run.root())));
  return exit_success;
}

int drive_command(Arguments& arguments) {
  constexpr int inherited_lock = 3;
  RunOptions run;
  run.declare(arguments);
  if (!arguments.parse()) return exit_success;
  return drive_new_sweep({run.root() / run.name()}, job::Fd(inherited_lock));
}

}  // namespace xrun::runner
