#include "runner/sweep/task.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/process.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"
#include "config/settings.hpp"
#include "runner/programs/hydra_script.hpp"
#include "xrun/config/resolve.hpp"

namespace xrun::runner {
namespace {

// Shows an override that only the script can apply in the config that xrun records.
void record_in_config(config::Composition& composition, const config::Override& override) {
  if (override.action == config::Override::Action::remove || override.package ||
      override.is_under("hydra") || override.is_under("xrun"))
    return;
  composition.config.set(replace_all(override.key, "/", "."), override.element.value);
}

}  // namespace

Task Task::of_this_program(const std::vector<std::string>& arguments) {
  Task task{"app", {config::escape_interpolations(own_executable().string())}};
  for (const std::string& word : arguments)
    task.command.push_back(config::escape_interpolations(word));
  return task;
}

void Task::amend(config::Composition& composition,
                 const std::vector<std::string>& overrides) const {
  if (!hydra.composes()) return config::apply_overrides(composition, overrides);
  for (const config::Override& override : config::parse_overrides(overrides)) {
    try {
      config::apply_overrides(composition, {override.line});
    } catch (const UsageError&) {
      if (override.sweep || override.is_under("xrun") || !config::short_form(override).empty())
        throw;
      record_in_config(composition, override);
      composition.overrides.push_back(override.line);
    }
  }
}

TaskComposer::TaskComposer(const Task& task, const config::Tree& tree)
    : script_(task.hydra), composer_(tree) {
  if (!script_.composes()) return;
  config::Tree settings_only = tree;
  settings_only.name = no_config_name;
  settings_checker_.emplace(std::move(settings_only));
}

config::SearchSpace TaskComposer::search_space(const std::vector<std::string>& overrides,
                                               bool multirun) {
  try {
    return composer_.search_space(overrides, multirun);
  } catch (const config::MissingConfig& error) {
    fail(error);
  }
}

config::Composition TaskComposer::compose(const std::vector<std::string>& overrides) {
  try {
    config::Composition composition =
        script_.composes() ? compose_what_is_known(overrides) : composer_.compose(overrides);
    for (const config::Notice& notice : composer_.take_notices()) {
      if (!script_ || !notice.spares_hydra_scripts) tell(notice.text);
    }
    return composition;
  } catch (const config::MissingConfig& error) {
    fail(error);
  }
}

bool TaskComposer::is_group_override(const std::vector<std::string>& others,
                                     const std::string& line) {
  const std::string key = config::parse_override(line).key;
  return contains(key, "/") || composer_.groups(others).contains(key);
}

config::Composition TaskComposer::compose_what_is_known(const std::vector<std::string>& overrides) {
  config::Composition composition = composer_.preview(overrides);
  std::vector<std::string> settings;
  for (const config::Override& override : config::parse_overrides(composition.overrides)) {
    if (override.is_under("xrun")) settings.push_back(override.line);
    const bool was_applied = composition.config.find(override.key) ||
                             composition.hydra.at("runtime.choices").child(override.key);
    if (!was_applied) record_in_config(composition, override);
  }
  settings_checker_->compose(settings);  // the script will not see these, so cannot refuse them
  return composition;
}

void TaskComposer::fail(const config::MissingConfig& error) const {
  if (!script_ || script_.composes()) throw UsageError(error.what());
  throw UsageError(fmt::format(
      "{}\nIf the script registers this config in Hydra's ConfigStore, use --hydra=overrides.",
      error.what()));
}

}  // namespace xrun::runner
