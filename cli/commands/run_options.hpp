#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cli/arguments.hpp"
#include "results/database.hpp"

namespace xrun::cli {

// --root, and the RUN that a command works on.
class RunOptions {
 public:
  void declare(Arguments& arguments);
  void declare_root(Arguments& arguments);

  Path root() const { return results::runs_root(root_); }
  const std::string& name() const { return name_; }
  // The first call brings the database up to date.
  results::RunDatabase& database();
  results::Selection select() { return database().select(name_); }
  // Returns the runs that a RUN names, after reading their own files again.
  std::vector<results::Run> runs(const std::string& name);
  // A sweep of one job stands for that job; a larger one is a UsageError.
  results::Run one_run(const std::string& name);
  job::SweepDir sweep_of(const results::Run& run) const { return {root() / run.sweep}; }

 private:
  std::string root_;
  std::string name_;
  std::unique_ptr<results::RunDatabase> database_;
};

}  // namespace xrun::cli
