#include "runner/commands/run_options.hpp"

#include <fmt/format.h>

#include "config/error.hpp"
#include "runner/sweep/follow.hpp"

namespace xrun::runner {

void RunOptions::declare(Arguments& arguments) {
  arguments.option("RUN", name_, "A run id or its start, SWEEP/INDEX, a sweep, or 'last'");
  arguments.require("RUN");
  declare_root(arguments);
}

void RunOptions::declare_root(Arguments& arguments) {
  arguments.option("--root", root_, "The folder of runs (default: $XRUN_ROOT, or ./runs)");
}

RunDatabase& RunOptions::database() {
  if (!database_) database_ = open_runs(root());
  return *database_;
}

Run RunOptions::select_one() {
  const Selection selection = select();
  std::vector<Run> runs = database().runs(selection.sweep.name(), selection.index);
  if (runs.size() != 1) {
    throw UsageError(fmt::format("'{0}' is a sweep of {1} jobs. Name one of them, such as '{0}/0'.",
                                 name_, runs.size()));
  }
  return runs.front();
}

}  // namespace xrun::runner
