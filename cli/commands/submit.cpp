// The commands that start a new sweep: train and run.

#include <fmt/format.h>

#include "base/terminal.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/config.hpp"
#include "cli/commands/run_options.hpp"
#include "cli/commands/submission.hpp"
#include "cli/follow.hpp"
#include "runner/follow_ups/frozen_tree.hpp"
#include "runner/follow_ups/parent.hpp"
#include "runner/programs/hydra_script.hpp"
#include "runner/search/blueprint.hpp"
#include "runner/search/settings.hpp"

namespace xrun::cli {
namespace {

struct SweepOptions {
  ConfigOptions config;
  SubmitOptions submit;
  bool skip_done = false;
  std::vector<std::string> from;
  std::string by;
  std::vector<std::string> on_restart;
  std::vector<std::string> metric_patterns;

  bool only_prints() const { return config.cfg != ConfigOptions::Part::none; }

  void declare(Arguments& arguments) {
    declare_config_options(arguments, config);
    submit.declare(arguments);
    arguments.option(
        "--from", from,
        "Make a job for each run that this RUN names, to start once that has succeeded");
    declare_by(arguments, by);
    arguments.flag("--skip-done", skip_done,
                   "Leave out jobs whose config, command and code have already succeeded");
    arguments.option("--on-restart", on_restart,
                     "An override that applies from the second attempt on, such as resume=true");
    arguments.option("--metric-pattern", metric_patterns,
                     "A regular expression whose named groups are metrics in the program's output");
  }
};

std::vector<results::Run> parents_named(const SweepOptions& options, const Path& root) {
  if (options.from.empty()) return {};
  const auto database = open_runs(root);
  database->choose_best_by(options.by);
  return named_runs(*database, options.from);
}

// Has the plan's next jobs follow a run, and returns what composes them.
runner::TaskComposer follow(const results::Run& run, runner::Plan& plan, const runner::Task& task,
                            runner::TaskComposer& composer, const config::Composition& sample,
                            const config::Tree& tree) {
  const auto parent = std::make_shared<runner::Parent>(run, plan, sample);
  plan.set_parent(parent->link(true, run.status != job::Status::succeeded));
  plan.set_task(parent->bind(task), sample);
  const auto compose = [&, parent](config::Composer& /*unused*/,
                                   const std::vector<std::string>& overrides) {
    return parent->bind(composer.compose(overrides), *task.program);
  };
  return {runner::composing_with(compose), tree};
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
  const config::Composition sample = runner::compose_sample(space, composer);
  auto search = runner::search_settings(sample, space.multirun, is_script);
  std::vector<config::SearchSpace> spaces =
      composer.spaces_of_options(options.config.overrides, space);
  const Path root = runner::root_of(sample);
  const std::vector<results::Run> parents = parents_named(options, root);
  check_product(parents.size(), space, search);
  runner::Plan plan(task, sample, space.multirun || parents.size() > 1);
  plan.set_tree(runner::freeze_tree(tree, sample.overrides, root));
  const auto for_each_parent = [&](const std::function<void(runner::TaskComposer&)>& add_jobs) {
    if (parents.empty()) add_jobs(composer);
    for (const results::Run& run : parents) {
      runner::TaskComposer of_children = follow(run, plan, task, composer, sample, tree);
      add_jobs(of_children);
    }
  };
  if (search && search->sweeper != job::Sweeper::grid) {
    if (options.skip_done)
      throw UsageError("--skip-done is for grids. 'xrun resume' goes on with a search.");
    if (!spaces.empty()) {
      throw UsageError(
          "the swept options have settings of their own under hydra.sweeper, and a search has one "
          "space. Submit each option by itself.");
    }
    for_each_parent([&](runner::TaskComposer& each) {
      plan_search(plan, *search, space, each, options.submit);
    });
    return carry_out(plan, search, space, options.submit);
  }
  if (options.skip_done) plan.skip({*open_runs(root), root});
  if (spaces.empty()) spaces.push_back(space);
  std::vector<config::Sweep> grids;
  for (const config::SearchSpace& each : spaces) {
    const config::Composition own = composer.compose(runner::sample_overrides(each));
    const auto own_search = runner::search_settings(own, each.multirun, is_script);
    if (own_search && own_search->sweeper != job::Sweeper::grid)
      throw UsageError("a swept option chooses a search under hydra.sweeper. Submit it by itself.");
    grids.emplace_back(each);
  }
  std::size_t wanted = 0;
  for_each_parent([&](runner::TaskComposer& each) {
    for (const config::Sweep& grid : grids) {
      plan_grid(plan, grid, each);
      wanted += grid.size();
    }
  });
  if (const std::size_t skipped = wanted - plan.jobs().size(); skipped > 0)
    tell(fmt::format("left out {} of {} job(s), which have already succeeded", skipped, wanted));
  return carry_out(plan, search, spaces.front(), options.submit);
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

}  // namespace xrun::cli
