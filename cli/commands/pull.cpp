#include <fmt/format.h>

#include "base/terminal.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/run_options.hpp"
#include "runner/driver/launcher_set.hpp"

namespace xrun::cli {
namespace {

void pull_run(const job::SweepDir& sweep, const results::Run& run) {
  const job::JobDir home = sweep.job(run.index);
  EventLoop idle_loop;
  runner::LauncherSet launchers({idle_loop, sweep, nullptr, tell});
  if (std::filesystem::exists(home.manifest()) || launchers[run.launcher].shares_files()) {
    return tell(fmt::format("{} is already in {}", run.name(), short_path(home.path)));
  }
  if (run.attempts == 0) throw Error("it has not started");
  const bool has_ended = job::has_ended(run.status);
  const std::uint64_t size =
      launchers[run.launcher].pull(job::read_spec(sweep.spec(run.index)), has_ended);
  tell(fmt::format("pulled {} into {}{}", format_bytes(static_cast<double>(size)),
                   short_path(home.path), has_ended ? "" : "; the job goes on"));
}

}  // namespace

int pull_command(Arguments& arguments) {
  RunOptions options;
  options.declare(arguments);
  if (!arguments.parse()) return exit_success;
  const results::Selection selection = options.select();
  int status = exit_success;
  for (const results::Run& run : options.database().runs(selection.sweep.name(), selection.index)) {
    try {
      pull_run(selection.sweep, run);
    } catch (const Error& error) {
      tell(fmt::format("cannot pull {}: {}", run.name(), error.what()));
      status = exit_failure;
    }
  }
  options.database().refresh(selection.sweep);
  return status;
}

}  // namespace xrun::cli
