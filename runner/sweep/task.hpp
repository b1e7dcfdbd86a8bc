#pragma once

#include "runner/programs/program.hpp"

namespace xrun::runner {

// What the jobs of a sweep run.
struct Task {
  std::shared_ptr<Program> program;
  std::vector<std::string> command;     // its words may hold interpolations
  std::vector<std::string> on_restart;  // overrides, from the second attempt on

  static Task of(const job::Recipe& recipe);
  // Returns the task that starts this executable again, as an app, with these arguments.
  static Task of_this_program(const std::vector<std::string>& arguments, config::Tree tree = {});

  // Returns the file that supervises the jobs: the app, or else this executable.
  Path supervisor() const;
  void amend(config::Composition& composition, const std::vector<std::string>& overrides) const {
    program->amend(composition, overrides);
  }
};

// Composes the jobs of a task from its config tree.
class TaskComposer {
 public:
  TaskComposer(const Task& task, const config::Tree& tree)
      : program_(task.program), composer_(tree) {}

  config::SearchSpace search_space(const std::vector<std::string>& overrides, bool multirun);
  config::Composition compose(const std::vector<std::string>& overrides);
  // Whether an override picks the option of a group, rather than setting a value.
  bool is_group_override(const std::vector<std::string>& others, const std::string& line);

 private:
  std::shared_ptr<Program> program_;
  config::Composer composer_;
};

}  // namespace xrun::runner
