#pragma once

#include <optional>
#include <string>
#include <vector>

#include "xrun/config/composer.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::runner {

// What the jobs of a sweep run.
struct Task {
  std::string kind;                  // "train", "run" or "app"
  std::vector<std::string> command;  // its words may hold interpolations
  job::HydraScript hydra;
  std::vector<std::string> on_restart;  // overrides, from the second attempt on

  static Task of(const job::Recipe& recipe) {
    return {recipe.kind, recipe.command, recipe.hydra, recipe.on_restart};
  }

  // An app is a program on xrun's library. It is its own jobs' supervisor and worker too.
  static Task of_this_program(const std::vector<std::string>& arguments);
  bool is_app() const { return kind == "app"; }

  // Applies more overrides to one of its jobs, with no tree at hand. Throws a UsageError.
  void amend(config::Composition& composition, const std::vector<std::string>& overrides) const;
};

// Composes the jobs of a task, and tells the user the composer's notices. For a script that
// composes for itself, what the tree lacks is no error, and the config is what xrun can tell of it.
class TaskComposer {
 public:
  TaskComposer(const Task& task, const config::Tree& tree);

  config::SearchSpace search_space(const std::vector<std::string>& overrides, bool multirun);
  config::Composition compose(const std::vector<std::string>& overrides);
  // Whether an override picks the option of a group, rather than setting a value.
  bool is_group_override(const std::vector<std::string>& others, const std::string& line);

 private:
  config::Composition compose_what_is_known(const std::vector<std::string>& overrides);
  [[noreturn]] void fail(const config::MissingConfig& error) const;

  job::HydraScript script_;
  config::Composer composer_;
  std::optional<config::Composer> settings_checker_;
};

}  // namespace xrun::runner
