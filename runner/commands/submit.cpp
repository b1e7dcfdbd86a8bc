#include "runner/commands/submit.hpp"

#include <fmt/format.h>

#include "config/error.hpp"
#include "config/text.hpp"
#include "launchers/system/shell.hpp"
#include "runner/commands/commands.hpp"
#include "runner/commands/config_options.hpp"
#include "runner/script/hydra_script.hpp"
#include "runner/sweep/follow.hpp"
#include "runner/terminal/style.hpp"

namespace xrun::runner {
namespace {

struct SweepOptions {
  ConfigOptions config;
  SubmitOptions submit;
  bool skip_done = false;
  std::vector<std::string> on_restart;

  void declare(Arguments& arguments) {
    config.declare(arguments);
    submit.declare(arguments);
    arguments.flag("--skip-done", skip_done,
                   "Leave out jobs whose config, command and code have already succeeded");
    arguments.option("--on-restart", on_restart,
                     "An override that applies from the second attempt on, such as ckpt_path=last");
  }
};

int submit_sweep(Task task, const config::Tree& tree, const SweepOptions& options) {
  if (!options.config.cfg.empty()) {
    print_configs(options.config, tree);
    return exit_success;
  }
  task.on_restart = options.on_restart;
  TaskComposer composer(task, tree);
  const config::Sweep sweep(
      composer.search_space(options.config.overrides, options.config.multirun));
  if (sweep.size() == 0) {
    tell("the sweep has no jobs");
    return exit_success;
  }
  std::optional<Plan> plan;
  for (std::size_t i = 0; i < sweep.size(); ++i) {
    try {
      const config::Composition composition = composer.compose(sweep.overrides(i));
      if (!plan) {
        plan.emplace(task, composition, sweep.multirun());
        if (options.skip_done)
          plan->skip(open_runs(plan->dir().path.parent_path())->succeeded_fingerprints());
      }
      plan->add(composition, sweep.swept(i));
    } catch (const UsageError& error) {
      if (i == 0) throw;
      throw UsageError(
          fmt::format("in job {} ({}): {}", i, config::join(sweep.swept(i), " "), error.what()));
    }
  }
  if (const std::size_t skipped = sweep.size() - plan->jobs().size(); skipped > 0) {
    tell(fmt::format("left out {} of {} job(s), which have already succeeded", skipped,
                     sweep.size()));
  }
  return plan->jobs().empty() ? exit_success : carry_out(*plan, options.submit);
}

}  // namespace

void SubmitOptions::declare(Arguments& arguments) {
  arguments.flag("--dry-run", dry_run, "Show the jobs and how they would start, and write nothing");
  arguments.flag("--detach", detach, "Return once the jobs are submitted");
  arguments.flag("--fail-fast", fail_fast, "Stop all jobs when one fails");
}

int carry_out(Plan& plan, const SubmitOptions& options) {
  if (options.dry_run) {
    for (const launchers::Job& job : plan.jobs()) {
      tell(fmt::format("job {} ({}) on {} x {} rank(s): {}", job->index,
                       config::join(job->overrides, " "), job->resources.nodes,
                       job->resources.procs_per_node, launchers::shell_join(job->command)));
    }
    write_out(stdout, plan.describe());
    return exit_success;
  }
  job::Fd lock = plan.create(options.fail_fast);
  tell(fmt::format("{} job(s) in {}", plan.jobs().size(), short_path(plan.dir().path)));
  return run_sweep(plan.dir(), std::move(lock), plan.jobs(),
                   options.detach || plan.is_started_by_hand());
}

int train_command(Arguments& arguments) {
  SweepOptions options;
  options.declare(arguments);
  const bool proceeds = arguments.parse();
  const config::Tree tree = options.config.tree({.name = "train", .with_builtin = true});
  if (proceeds) return submit_sweep({"train", {job::trainer_program}}, tree, options);
  print_tree_help(options.config, tree);
  return exit_success;
}

int run_command(Arguments& arguments) {
  SweepOptions options;
  Task task{"run"};
  std::string hydra;
  options.declare(arguments);
  arguments.flag("--hydra", hydra, "config",
                 "The program is a @hydra.main script. =overrides lets it compose for itself");
  arguments.program(task.command);
  if (!arguments.parse()) return exit_success;
  if (task.command.empty() && (options.config.cfg.empty() || !hydra.empty())) {
    throw UsageError(
        "there is no program to run. Name it after '--', as in: xrun run +lr=0.1 -- python "
        "train.py --lr '${lr}'");
  }
  if (!hydra.empty()) {
    const FoundScript found = find_hydra_script(task.command, hydra, options.config);
    task.hydra = found.script;
    return submit_sweep(task, found.tree, options);
  }
  if (!task.command.empty() && runs_hydra_script(task.command, options.config)) {
    tell("the script uses @hydra.main. Add --hydra, or each rank composes a config of its own");
  }
  return submit_sweep(task, options.config.tree({.optional = true}), options);
}

}  // namespace xrun::runner
