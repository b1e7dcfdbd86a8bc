#include <fmt/format.h>

#include "base/terminal.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/run_options.hpp"
#include "cli/follow.hpp"
#include "job/imported.hpp"
#include "runner/driver/driver.hpp"
#include "runner/search/settings.hpp"
#include "xrun/config/override.hpp"

namespace xrun::cli {
namespace {

results::Selection own_jobs(RunOptions& options, std::string_view command) {
  results::Selection selection = options.select();
  job::refuse_if_imported(selection.sweep, command);
  return selection;
}

int new_trials(const std::string& line, const results::Selection& selection) {
  const config::Override override = config::parse_override(line);
  if (override.key != "sweeper.trials" && override.key != "xrun.sweeper.trials") {
    override.place.fail(
        "resume runs jobs from their specs, and takes only sweeper.trials=N. To change a config, "
        "use 'xrun rerun'.");
  }
  const auto search = job::read_manifest(selection.sweep).search;
  if (selection.index || !search || search->sweeper == job::Sweeper::grid) {
    override.place.fail("only a whole sweep of the sweeper random or tpe has a number of trials.");
  }
  return runner::trials_setting(override.element.value);
}

void pull_run(const job::SweepDir& sweep, const results::Run& run, const std::string& xrun_image) {
  const job::JobDir home = sweep.job(run.index);
  EventLoop idle_loop;
  runner::LauncherSet launchers({idle_loop, sweep, nullptr, tell});
  if (std::filesystem::exists(home.manifest()) || launchers[run.launcher].shares_files()) {
    return tell(fmt::format("{} is already in {}", run.name(), short_path(home.path)));
  }
  if (run.attempts == 0) throw Error("it has not started");
  const bool has_ended = job::has_ended(run.status);
  const std::uint64_t size =
      launchers[run.launcher].pull(job::read_spec(sweep.spec(run.index)), has_ended, xrun_image);
  tell(fmt::format("pulled {} into {}{}", format_bytes(static_cast<double>(size)),
                   short_path(home.path), has_ended ? "" : "; the job goes on"));
}

}  // namespace

int wait_command(Arguments& arguments) {
  RunOptions run;
  run.declare(arguments);
  return arguments.parse() ? wait_for_jobs(own_jobs(run, "wait for")) : exit_success;
}

int cancel_command(Arguments& arguments) {
  RunOptions run;
  bool at_once = false;
  run.declare(arguments);
  arguments.flag("--kill", at_once, "Give the workers no time to save their work");
  return arguments.parse() ? cancel_jobs(own_jobs(run, "cancel"), at_once) : exit_success;
}

int resume_command(Arguments& arguments) {
  RunOptions run;
  bool detach = false;
  std::string extension;
  run.declare(arguments);
  arguments.option("TRIALS", extension, "sweeper.trials=N, which extends a search");
  arguments.flag("--detach", detach, "Return once the jobs are submitted");
  runner::CodeChoice code = runner::CodeChoice::own;
  declare_code_choice(arguments, code);
  if (!arguments.parse()) return exit_success;
  const results::Selection selection = own_jobs(run, "resume");
  const int trials = extension.empty() ? 0 : new_trials(extension, selection);
  if (code == runner::CodeChoice::current && exists(selection.sweep.away())) {
    throw UsageError(fmt::format("the sweep is driven in its cluster. Stop it first, with {}.",
                                 command_for("cancel", selection.sweep)));
  }
  std::vector<int> jobs;
  for (const results::Run& each : run.database().runs(selection.sweep.name(), selection.index)) {
    const bool is_done =
        each.status == job::Status::succeeded || each.status == job::Status::pruned;
    if (job::has_ended(each.status) && !is_done) jobs.push_back(each.index);
  }
  const bool goes_on = !selection.index && job::read_manifest(selection.sweep).search;
  runner::choose_code_for_resume(selection.sweep, jobs, goes_on, code, tell);
  return resume_jobs(selection, detach, trials);
}

int pull_command(Arguments& arguments) {
  RunOptions options;
  std::string xrun_image;
  options.declare(arguments);
  arguments.option("--xrun-image", xrun_image,
                   "An image with this xrun, for a run of an older one");
  if (!arguments.parse()) return exit_success;
  const results::Selection selection = own_jobs(options, "pull");
  int status = exit_success;
  for (const results::Run& run : options.database().runs(selection.sweep.name(), selection.index)) {
    try {
      pull_run(selection.sweep, run, xrun_image);
    } catch (const Error& error) {
      tell(fmt::format("cannot pull {}: {}", run.name(), error.what()));
      status = exit_failure;
    }
  }
  options.database().refresh(selection.sweep);
  return status;
}

int reindex_command(Arguments& arguments) {
  RunOptions run;
  run.declare_root_only(arguments);
  if (!arguments.parse()) return exit_success;
  results::RunDatabase(run.root()).rebuild();
  tell(fmt::format("{} run(s) in {}", run.database().runs().size(), short_path(run.root())));
  return exit_success;
}

int drive_command(Arguments& arguments) {
  constexpr int inherited_lock = 3;
  RunOptions run;
  run.declare(arguments);
  if (!arguments.parse()) return exit_success;
  return drive_new_sweep({run.root() / run.name()}, Fd(inherited_lock));
}

}  // namespace xrun::cli
