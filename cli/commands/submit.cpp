// The commands that start a new sweep: train, run and rerun.

#include <fmt/format.h>
#include <unistd.h>

#include "base/shell.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/config.hpp"
#include "cli/commands/run_options.hpp"
#include "cli/follow.hpp"
#include "config/stored_composition.hpp"
#include "job/secrets.hpp"
#include "runner/programs/hydra_script.hpp"
#include "runner/search/blueprint.hpp"
#include "runner/search/settings.hpp"
#include "runner/sweep/unused_keys.hpp"
#include "xrun/config/json.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::cli {
namespace {

using config::Value;

// The flags of every command that starts a new sweep.
struct SubmitOptions {
  bool dry_run = false;
  bool detach = false;
  bool fail_fast = false;

  void declare(Arguments& arguments) {
    arguments.flag("--dry-run", dry_run,
                   "Show the jobs and how they would start, and write nothing");
    arguments.flag("--detach", detach, "Return once the jobs are submitted");
    arguments.flag("--fail-fast", fail_fast, "Stop all jobs when one fails");
  }
};

struct SweepOptions {
  ConfigOptions config;
  SubmitOptions submit;
  bool skip_done = false;
  std::vector<std::string> on_restart;
  std::vector<std::string> metric_patterns;

  bool only_prints() const { return config.cfg != ConfigOptions::Part::none; }

  void declare(Arguments& arguments) {
    declare_config_options(arguments, config);
    submit.declare(arguments);
    arguments.flag("--skip-done", skip_done,
                   "Leave out jobs whose config, command and code have already succeeded");
    arguments.option("--on-restart", on_restart,
                     "An override that applies from the second attempt on, such as resume=true");
    arguments.option("--metric-pattern", metric_patterns,
                     "A regular expression whose named groups are metrics in the program's output");
  }
};

void plan_grid(runner::Plan& plan, const config::Sweep& grid, runner::TaskComposer& composer) {
  const std::size_t before = plan.jobs().size();
  for (std::size_t i = 0; i < grid.size(); ++i) {
    const std::vector<std::string> swept = grid.swept(i);
    try {
      plan.add(composer.compose(grid.overrides(i)), swept);
    } catch (const UsageError& error) {
      if (i == 0) throw;
      throw UsageError(fmt::format("in job {} ({}): {}", i, join(swept, " "), error.what()));
    }
  }
  if (const std::size_t skipped = grid.size() + before - plan.jobs().size(); skipped > 0) {
    tell(fmt::format("left out {} of {} job(s), which have already succeeded", skipped,
                     grid.size()));
  }
  if (grid.size() == 0) tell("the sweep has no jobs");
}

void announce(const job::SearchSettings& search) {
  const std::string goal =
      fmt::format(" to {} {}", search.maximize ? "maximize" : "minimize", search.metric);
  tell(fmt::format("a {} search of {} trials{}", search.sweeper, search.trials,
                   search.metric.empty() ? "" : goal));
}

// Shows or runs a plan, and returns the exit status.
int carry_out(runner::Plan& plan, const SubmitOptions& options) {
  if (options.dry_run) {
    for (const launchers::Job& job : plan.jobs()) {
      tell(fmt::format("job {} ({}) on {} x {} rank(s): {}", job->index, join(job->overrides, " "),
                       job->resources.nodes, job->resources.procs_per_node,
                       shell_join(job->command)));
    }
    write_out(stdout, plan.describe());
    return exit_success;
  }
  Fd lock = plan.create(options.fail_fast);
  tell("the sweep is " + short_path(plan.dir().path));
  const bool by_hand = std::ranges::all_of(plan.jobs(), &job::JobSpec::started_by_hand);
  return run_sweep(plan.dir(), std::move(lock), plan.jobs(), options.detach || by_hand);
}

int submit_sweep(runner::Task task, const SweepOptions& options) {
  const config::Tree tree = task.program->tree(options.config);
  if (options.only_prints()) {
    print_configs(options.config, tree);
    return exit_success;
  }
  task.on_restart = options.on_restart;
  task.metric_patterns = options.metric_patterns;
  const bool is_script = task.program->kind() == job::ProgramKind::script;
  runner::TaskComposer composer(task, tree);
  const config::SearchSpace space =
      composer.search_space(options.config.overrides, options.config.multirun);
  const config::Composition sample = composer.compose(runner::sample_overrides(space));
  auto search = runner::search_settings(sample, space.multirun, is_script);
  std::vector<config::SearchSpace> spaces =
      composer.spaces_of_options(options.config.overrides, space);
  runner::Plan plan(std::move(task), sample, space.multirun);
  if (search && search->sweeper != job::Sweeper::grid) {
    if (options.skip_done)
      throw UsageError("--skip-done is for grids. 'xrun resume' goes on with a search.");
    if (!spaces.empty()) {
      throw UsageError(
          "the swept options have settings of their own under hydra.sweeper, and a search has one "
          "space. Submit each option by itself.");
    }
    const int shown = std::min(search->trials, search->startup_trials);
    runner::plan_first_trials(plan, *search, space, composer, options.submit.dry_run ? shown : 1);
  } else {
    if (const Path root = plan.dir().path.parent_path(); options.skip_done)
      plan.skip({*open_runs(root), root});
    if (spaces.empty()) spaces.push_back(space);
    for (const config::SearchSpace& each : spaces) {
      const config::Composition own = composer.compose(runner::sample_overrides(each));
      const auto own_search = runner::search_settings(own, each.multirun, is_script);
      if (own_search && own_search->sweeper != job::Sweeper::grid)
        throw UsageError(
            "a swept option chooses a search under hydra.sweeper. Submit it by itself.");
      plan_grid(plan, config::Sweep(each), composer);
    }
    if (search) {
      search->trials = static_cast<int>(plan.jobs().size());
      plan.set_search(*search, "");
    }
  }
  if (plan.jobs().empty()) return exit_success;
  if (search) announce(*search);
  runner::tell_of_unused_keys(plan.jobs());
  return carry_out(plan, options.submit);
}

// Where a value reads the environment, the new run gets what the old one got. All other
// interpolations stay, so that they follow the overrides and the new run's directory.
void pin_environment(Value& written, const Value& stored) {
  const std::string text = written.is_interpolation() ? written.as_string() : "";
  if (contains(text, "${oc.env:") && text.find("${") == text.rfind("${")) {
    written = stored;
  } else if (written.is_map() && stored.is_map()) {
    for (auto& [key, value] : written.edit_map()) {
      if (const Value* old = stored.child(key.text())) pin_environment(value, *old);
    }
  } else if (written.is_list() && stored.is_list() &&
             written.as_list().size() == stored.as_list().size()) {
    for (std::size_t i = 0; Value& item : written.edit_list())
      pin_environment(item, stored.as_list()[i++]);
  }
}

// A repeated run gets the seeds that the script's resolvers have drawn. It draws names anew, so
// that it does not write over the old run's files.
std::string numbers_among_pins(const job::History& history) {
  if (!history.settled) return "";
  Value pins = config::parse_yaml(history.settled->pins, "the run's events");
  std::erase_if(pins.edit_map(), [](const auto& pin) {
    return pin.second.text().find_first_not_of("0123456789+-.e") != std::string::npos;
  });
  return config::to_json(pins);
}

config::Composition stored_composition(const job::JobSpec& spec, const Path& root) {
  const std::string source = "the config of run " + spec.id;
  config::Composition composition = config::read_composition(spec.recipe.composition, source);
  composition.overrides = spec.overrides;
  // A program that resolves its config reads the environment itself, so xrun has no record of that.
  if (!spec.program_resolves_config)
    pin_environment(composition.config, config::parse_yaml(spec.config, source));
  composition.xrun.set("root", config::escape_interpolations(root.string()));
  return composition;
}

}  // namespace

int submit_task(Arguments& arguments, const runner::Task& task) {
  SweepOptions options;
  options.declare(arguments);
  if (arguments.parse()) return submit_sweep(task, options);
  print_tree_help(options.config, task.program->tree(options.config));
  return exit_success;
}

int train_command(Arguments& arguments) {
  return submit_task(arguments, {runner::trainer_program(), {job::trainer_program}});
}

int run_command(Arguments& arguments) {
  SweepOptions options;
  runner::Task task{runner::command_program()};
  std::string hydra;
  options.declare(arguments);
  arguments.flag("--hydra", hydra, "config",
                 "Take the program for a @hydra.main script. =overrides lets it compose unchecked");
  arguments.program(task.command);
  if (!arguments.parse()) return exit_success;
  if (task.command.empty() && (!options.only_prints() || !hydra.empty())) {
    throw UsageError(
        "there is no program to run. Name it after '--', as in: xrun run +lr=0.1 -- python "
        "train.py --lr '${lr}'");
  }
  if (!task.command.empty()) {
    if (auto script = runner::find_hydra_script(task.command, hydra, options.config))
      task.program = std::move(script);
  }
  return submit_sweep(task, options);
}

int rerun_command(Arguments& arguments) {
  RunOptions run;
  SubmitOptions options;
  std::vector<std::string> overrides;
  run.declare(arguments);
  arguments.option("overrides", overrides, "Changes to the stored config");
  options.declare(arguments);
  runner::CodeChoice code = runner::CodeChoice::own;
  declare_code_choice(arguments, code);
  if (!arguments.parse()) return exit_success;

  const results::Selection selection = run.select();
  const std::vector<results::Run> runs =
      run.database().runs(selection.sweep.name(), selection.index);
  if (runs.empty()) throw UsageError(fmt::format("'{}' has no run left to repeat", run.name()));
  const bool multirun = runs.size() > 1;
  const job::SweepSecrets secrets = job::SweepSecrets::read(selection.sweep.secrets());
  secrets.export_values();
  std::optional<runner::Plan> plan;
  for (const results::Run& old : runs) {
    const job::JobSpec spec = job::read_spec(selection.sweep.spec(old.index));
    config::Composition composition = stored_composition(spec, selection.sweep.path.parent_path());
    const runner::Task task = runner::Task::of(spec);
    task.program->amend(composition, overrides);
    if (!plan) {
      if (::chdir(spec.recipe.cwd.c_str()) != 0) {
        tell(fmt::format("{} is gone, so the run starts from the working directory",
                         spec.recipe.cwd));
        code = runner::CodeChoice::current;
      }
      plan.emplace(task, composition, multirun,
                   runner::code_for_rerun(selection.sweep, spec, code, tell));
      plan->secrets().restore(secrets.values);
    }
    plan->pin(numbers_among_pins(job::read_history(selection.sweep.readable(old.index))));
    plan->add(composition, multirun ? spec.swept : std::vector<std::string>());
  }
  return carry_out(*plan, options);
}

}  // namespace xrun::cli
