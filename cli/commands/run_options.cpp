#include "cli/commands/run_options.hpp"

#include <fmt/format.h>

#include "cli/follow.hpp"
#include "xrun/error.hpp"

namespace xrun::cli {

void RunOptions::declare(Arguments& arguments) {
  arguments.option("RUN", name_, "A run id or its start, SWEEP/INDEX, a sweep, or 'last'");
  arguments.require("RUN");
  declare_root(arguments);
}

void RunOptions::declare_root(Arguments& arguments) {
  arguments.option("--root", root_, "The folder of runs (default: $XRUN_ROOT, or ./runs)");
}

results::RunDatabase& RunOptions::database() {
  if (!database_) database_ = open_runs(root());
  return *database_;
}

std::vector<results::Run> RunOptions::runs(const std::string& name) {
  const auto [sweep, index] = database().select(name);
  database().refresh(sweep, index);
  return database().runs(sweep.name(), index);
}

results::Run RunOptions::one_run(const std::string& name) {
  const std::vector<results::Run> found = runs(name);
  if (found.empty()) throw Error(fmt::format("'{}' has no run that can be read", name));
  if (found.size() > 1) {
    throw UsageError(
        fmt::format("'{0}' is a sweep of {1} jobs. Name one of them, such as '{0}/{2}'.", name,
                    found.size(), found.front().index));
  }
  return found.front();
}

}  // namespace xrun::cli
