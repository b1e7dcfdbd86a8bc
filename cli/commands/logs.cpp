#include <fmt/format.h>

#include <csignal>
#include <set>

#include "base/terminal.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/run_options.hpp"
#include "cli/follow.hpp"
#include "cli/views/log_follower.hpp"
#include "job/sweep.hpp"

namespace xrun::cli {
namespace {

// Calls `copy` often, until the job has ended, the output is closed or the user interrupts.
void follow_job(const job::SweepDir& sweep, int index, const std::function<void()>& copy) {
  EventLoop loop;
  bool is_over = false;
  std::signal(SIGPIPE, SIG_IGN);
  const auto interrupt = loop.on_signal(SIGINT, [&] { is_over = true; });
  job::SweepState records(sweep, index + 1);
  const auto tick = loop.every(Seconds(0.1), [&] {
    copy();
    records.refresh();
    const auto state = job::current_state(records[index], job::read_history(sweep.readable(index)));
    is_over = is_over || job::has_ended(state.status) || std::ferror(stdout) != 0;
  });
  // A check may ask a scheduler, so checks become rare, unless the output comes only through them.
  for (Seconds pause(0.5); !is_over; pause *= 1.3) {
    const bool is_mirrored = sweep.readable(index).path == sweep.mirror(index).path;
    pause = std::min(pause, Seconds(is_mirrored ? 2 : 15));
    bool is_due = false;
    const auto timer = loop.after(pause, [&] { is_due = true; });
    loop.run_until([&] { return is_over || is_due; });
    if (!is_over) check_on_sweep(sweep);
  }
}

// Hydra's log is named after the script.
void print_imported_logs(const results::Run& run) {
  std::set<Path> logs;
  std::error_code gone;
  for (const auto& entry : std::filesystem::directory_iterator(run.dir, gone)) {
    if (entry.path().extension() == ".log" && entry.is_regular_file(gone)) logs.insert(entry);
  }
  for (const Path& log : logs) LogFollower().copy_rest(log);
  write_result("");
  if (logs.empty()) tell(fmt::format("run {} was imported, and its folder has no log", run.id));
}

}  // namespace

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
  if (run.is_imported()) {
    print_imported_logs(run);
    return exit_success;
  }
  LogFollower log;
  const auto copy = [&] { log.copy_rest(sweep.readable(run.index).log(rank)); };
  if (follows) follow_job(sweep, run.index, copy);
  copy();
  write_result("");  // fails if the log could not be written
  if (!follows && run.attempts == 0)
    tell(fmt::format("run {} has not started; see 'xrun show {}'", run.id, run.id));
  return exit_success;
}

}  // namespace xrun::cli
