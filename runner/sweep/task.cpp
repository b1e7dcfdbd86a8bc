#include "runner/sweep/task.hpp"

#include "base/process.hpp"
#include "base/text.hpp"
#include "runner/programs/hydra_script.hpp"

namespace xrun::runner {

Task Task::of(const job::Recipe& recipe) {
  const auto with = [&](std::shared_ptr<Program> kind) {
    return Task{std::move(kind), recipe.command, recipe.on_restart};
  };
  switch (recipe.kind) {
    case job::ProgramKind::trainer:
      return with(trainer_program());
    case job::ProgramKind::app:
      return with(app_program(config::thaw_text(recipe.command.at(0), {})));
    case job::ProgramKind::script:
      return with(hydra_program(job::HydraOptions::parse(recipe.options)));
    default:
      return with(command_program());
  }
}

Task Task::of_this_program(const std::vector<std::string>& arguments, config::Tree tree) {
  Task task{app_program(own_executable(), std::move(tree)),
            {config::escape_interpolations(own_executable().string())}};
  for (const std::string& word : arguments)
    task.command.push_back(config::escape_interpolations(word));
  return task;
}

Path Task::supervisor() const {
  if (program->kind() != job::ProgramKind::app) return own_executable();
  return config::thaw_text(command.front(), {});
}

config::SearchSpace TaskComposer::search_space(const std::vector<std::string>& overrides,
                                               bool multirun) {
  try {
    return composer_.search_space(overrides, multirun);
  } catch (const config::MissingConfig& error) {
    throw UsageError(error.what() + program_->missing_config_advice());
  }
}

config::Composition TaskComposer::compose(const std::vector<std::string>& overrides) {
  try {
    return program_->compose(composer_, overrides);
  } catch (const config::MissingConfig& error) {
    throw UsageError(error.what() + program_->missing_config_advice());
  }
}

bool TaskComposer::is_group_override(const std::vector<std::string>& others,
                                     const std::string& line) {
  const std::string key = config::parse_override(line).key;
  return contains(key, "/") || composer_.groups(others).contains(key);
}

}  // namespace xrun::runner
