#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/arguments.hpp"
#include "runner/sweep/plan.hpp"

// What the commands that start a new sweep share.
namespace xrun::cli {

struct SubmitOptions {
  bool dry_run = false;
  bool detach = false;
  bool fail_fast = false;
  std::optional<std::string> name;

  void declare(Arguments& arguments);
};

// Returns the runs that these RUNs name, each once. Throws a UsageError if one names none.
std::vector<results::Run> named_runs(results::RunDatabase& database,
                                     const std::vector<std::string>& names);

// Adds a job for each point of the grid. `inherited` are labelled as swept too.
void plan_grid(runner::Plan& plan, const config::Sweep& grid, runner::TaskComposer& composer,
               const std::vector<std::string>& inherited = {});
// Adds the first trials of a search that samples.
void plan_search(runner::Plan& plan, job::SearchSettings& search, const config::SearchSpace& space,
                 runner::TaskComposer& composer, const SubmitOptions& options);
// Throws a UsageError if a sweep for each of some runs would be too large, or is a search.
void check_product(std::size_t runs, const config::SearchSpace& space,
                   const std::optional<job::SearchSettings>& search);

// Shows or runs a plan of the jobs of `space`, and returns the exit status.
int carry_out(runner::Plan& plan, std::optional<job::SearchSettings> search,
              const config::SearchSpace& space, const SubmitOptions& options);

}  // namespace xrun::cli
