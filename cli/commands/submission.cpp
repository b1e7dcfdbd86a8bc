#include "cli/commands/submission.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/exit_codes.hpp"
#include "base/shell.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"
#include "cli/follow.hpp"
#include "config/limits.hpp"
#include "node/warm/pool.hpp"
#include "results/names.hpp"
#include "runner/search/blueprint.hpp"
#include "runner/search/settings.hpp"
#include "runner/sweep/unused_keys.hpp"

namespace xrun::cli {
namespace {

void show_plan(runner::Plan& plan) {
  for (const launchers::Job& job : plan.jobs()) {
    tell(fmt::format("job {} ({}){} on {} x {} rank(s): {}", job->index, join(job->overrides, " "),
                     job->parent ? " from " + job->parent->name() : "", job->resources.nodes,
                     job->resources.procs_per_node, shell_join(job->command)));
  }
  write_out(stdout, plan.describe());
}

}  // namespace

void SubmitOptions::declare(Arguments& arguments) {
  arguments.option(
      "--name", [this](const std::string& word) { name = word; },
      "A name for the sweep, which other commands take as a RUN");
  arguments.flag("--dry-run", dry_run, "Show the jobs and how they would start, and write nothing");
  arguments.flag("--detach", detach, "Return once the jobs are submitted");
  arguments.flag("--fail-fast", fail_fast, "Stop all jobs when one fails");
}

std::vector<results::Run> named_runs(results::RunDatabase& database,
                                     const std::vector<std::string>& names) {
  std::vector<results::Run> all;
  std::set<std::string> taken;
  for (const std::string& name : names) {
    const auto [sweep, index] = database.select(name);
    job::refuse_if_imported(sweep, "start a job from");
    std::vector<results::Run> runs = database.runs(sweep.name(), index);
    if (runs.empty()) throw UsageError(fmt::format("'{}' has no run left", name));
    const job::SweepManifest manifest = job::read_manifest(sweep);
    if (!index && manifest.search && manifest.search->jobs_left(manifest.jobs) > 0) {
      tell(fmt::format("the search {} has made {} of its {} trials, and only those count", name,
                       manifest.jobs / manifest.search->repeats, manifest.search->trials));
    }
    for (results::Run& run : runs) {
      if (taken.insert(run.name()).second) all.push_back(std::move(run));
    }
  }
  return all;
}

void plan_grid(runner::Plan& plan, const config::Sweep& grid, runner::TaskComposer& composer,
               const std::vector<std::string>& inherited) {
  for (std::size_t i = 0; i < grid.size(); ++i) {
    std::vector<std::string> swept = grid.swept(i);
    swept.insert(swept.begin(), inherited.begin(), inherited.end());
    try {
      plan.add(composer.compose(grid.overrides(i)), swept);
    } catch (const UsageError& error) {
      if (i == 0) throw;
      throw UsageError(fmt::format("in job {} ({}): {}", i, join(swept, " "), error.what()));
    }
  }
  if (grid.size() == 0) tell("the sweep has no jobs");
}

void plan_search(runner::Plan& plan, job::SearchSettings& search, const config::SearchSpace& space,
                 runner::TaskComposer& composer, const SubmitOptions& options) {
  const int shown = std::min(search.trials, search.startup_trials);
  runner::plan_first_trials(plan, search, space, composer, options.dry_run ? shown : 1);
}

void check_product(std::size_t runs, const config::SearchSpace& space,
                   const std::optional<job::SearchSettings>& search) {
  if (runs < 2) return;
  if (search && search->sweeper != job::Sweeper::grid) {
    throw UsageError(fmt::format(
        "a {} search starts from one run, and these are {}. Name one, such as SWEEP/best.",
        search->sweeper, runs));
  }
  if (const std::size_t each = config::Sweep(space).size(); runs * each > config::max_jobs) {
    throw UsageError(fmt::format(
        "{} jobs for each of {} runs are more than the {} of a sweep. Submit them in parts.", each,
        runs, config::max_jobs));
  }
}

int carry_out(runner::Plan& plan, std::optional<job::SearchSettings> search,
              const config::SearchSpace& space, const SubmitOptions& options) {
  if (search && search->sweeper == job::Sweeper::grid)
    runner::finish_grid_search(plan, *search, space);
  if (plan.jobs().empty()) return exit_success;
  if (options.name) results::check_name(plan.dir(), *options.name);
  if (search) tell(runner::describe_search(*search));
  runner::tell_of_unused_keys(plan.jobs());
  if (options.dry_run) {
    show_plan(plan);
    return exit_success;
  }
  // A server that composed the config would only take memory on the login node.
  if (std::ranges::none_of(plan.jobs(), &job::JobSpec::is_local)) node::close_pool();
  Fd lock = plan.create(options.fail_fast, options.name.value_or(""));
  tell("the sweep is " + short_path(plan.dir().path));
  const bool by_hand = std::ranges::all_of(plan.jobs(), &job::JobSpec::started_by_hand);
  return run_sweep(plan.dir(), std::move(lock), plan.jobs(), options.detach || by_hand);
}

}  // namespace xrun::cli
