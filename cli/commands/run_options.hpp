#pragma once

#include <fmt/format.h>

#include <memory>
#include <string>
#include <vector>

#include "cli/arguments.hpp"
#include "cli/follow.hpp"
#include "runner/sweep/later_code.hpp"

namespace xrun::cli {

inline void declare_code_choice(Arguments& arguments, runner::CodeChoice& choice) {
  const auto take = [&choice](const std::string& word) {
    if (word != "own" && word != "current")
      throw UsageError(fmt::format("--code is own or current, not '{}'", word));
    choice = word == "own" ? runner::CodeChoice::own : runner::CodeChoice::current;
  };
  arguments.option("--code", take, "The run's own code (the default), or the current one");
}

inline void declare_by(Arguments& arguments, std::string& by) {
  arguments.option("--by", by, "[-]METRIC: SWEEP/best has the lowest, or with '-' the highest");
}

// --root, --by, and the RUN that a command works on.
class RunOptions {
 public:
  void declare(Arguments& arguments) {
    arguments.option("RUN", name_,
                     "A run id or its start, SWEEP/INDEX, SWEEP/best, a sweep, or 'last'");
    arguments.require("RUN");
    declare_root(arguments);
  }

  // This is for a command that takes its RUNs itself.
  void declare_root(Arguments& arguments) {
    declare_root_only(arguments);
    declare_by(arguments, by_);
  }

  // This is for a command that takes no RUN.
  void declare_root_only(Arguments& arguments) {
    arguments.option("--root", root_, "The folder of runs (default: $XRUN_ROOT, or ./runs)");
  }

  Path root() const { return results::runs_root(root_); }
  const std::string& name() const { return name_; }
  const std::string& by() const { return by_; }

  // The first call brings the database up to date.
  results::RunDatabase& database() {
    if (!database_) database_ = open_runs(root());
    database_->choose_best_by(by_);
    return *database_;
  }

  results::Selection select() { return database().select(name_); }

  // Returns the runs that a RUN names, after reading their own files again.
  std::vector<results::Run> runs(const std::string& name) {
    const auto [sweep, index] = database().select(name);
    database().refresh(sweep, index);
    return database().runs(sweep.name(), index);
  }

  // A sweep of one job stands for that job; a larger one is a UsageError.
  results::Run one_run(const std::string& name) {
    const std::vector<results::Run> found = runs(name);
    if (found.empty()) throw Error(fmt::format("'{}' has no run that can be read", name));
    if (found.size() > 1) {
      throw UsageError(
          fmt::format("'{0}' is a sweep of {1} jobs. Name one of them, such as '{0}/{2}'.", name,
                      found.size(), found.front().index));
    }
    return found.front();
  }

  job::SweepDir sweep_of(const results::Run& run) const { return {root() / run.sweep}; }

 private:
  std::string root_;
  std::string name_;
  std::string by_;
  std::unique_ptr<results::RunDatabase> database_;
};

}  // namespace xrun::cli
