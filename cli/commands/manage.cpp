#include <fmt/format.h>

#include "base/files.hpp"
#include "base/terminal.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/run_options.hpp"
#include "cli/follow.hpp"
#include "runner/search/settings.hpp"
#include "xrun/config/override.hpp"

namespace xrun::cli {
namespace {

int new_trials(const std::string& line, const results::Selection& selection) {
  const config::Override override = config::parse_override(line);
  if (override.key != "sweeper.trials" && override.key != "xrun.sweeper.trials") {
    override.place.fail(
        "resume runs jobs from their specs, and takes only sweeper.trials=N. To change a config, "
        "use 'xrun rerun'.");
  }
  const auto search = job::read_manifest(selection.sweep).search;
  if (selection.index || !search || search->sweeper == "grid") {
    override.place.fail("only a whole sweep of the sweeper random or tpe has a number of trials.");
  }
  return runner::trials_setting(override.element.value);
}

}  // namespace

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
  std::string extension;
  run.declare(arguments);
  arguments.option("TRIALS", extension, "sweeper.trials=N, which extends a search");
  arguments.flag("--detach", detach, "Return once the jobs are submitted");
  if (!arguments.parse()) return exit_success;
  const results::Selection selection = run.select();
  return resume_jobs(selection, detach, extension.empty() ? 0 : new_trials(extension, selection));
}

int reindex_command(Arguments& arguments) {
  RunOptions run;
  run.declare_root(arguments);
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
