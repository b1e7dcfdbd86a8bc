#pragma once

#include <memory>
#include <string>

#include "runner/arguments.hpp"
#include "runner/db/database.hpp"

namespace xrun::runner {

// --root, and the RUN that a command works on.
class RunOptions {
 public:
  void declare(Arguments& arguments);
  void declare_root(Arguments& arguments);

  job::Path root() const { return runs_root(root_); }
  const std::string& name() const { return name_; }
  // Up to date when it is first asked for.
  RunDatabase& database();
  Selection select() { return database().select(name_); }
  // A sweep of one job stands for that job; a larger one is a UsageError.
  Run select_one();

 private:
  std::string root_;
  std::string name_;
  std::unique_ptr<RunDatabase> database_;
};

}  // namespace xrun::runner
