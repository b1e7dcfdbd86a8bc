#include <fmt/format.h>
#include <unistd.h>

#include "base/terminal.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/run_options.hpp"
#include "cli/commands/submit.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::cli {
namespace {

using config::Value;

// Where a value reads the environment, the new run gets what the old one got. All other
// interpolations stay, so that they follow the overrides and the new run's directory.
void pin_environment(Value& written, const Value& stored) {
  if (written.is_interpolation() && written.as_string().find("${oc.env:") != std::string::npos &&
      written.as_string().find("${", written.as_string().find("${") + 1) == std::string::npos) {
    written = stored;
  } else if (written.is_map() && stored.is_map()) {
    for (auto& [key, value] : written.edit_map()) {
      if (const Value* old = stored.child(key.text())) pin_environment(value, *old);
    }
  } else if (written.is_list() && stored.is_list() &&
             written.as_list().size() == stored.as_list().size()) {
    for (std::size_t i = 0; Value& item : written.edit_list())
      pin_environment(item, stored.as_list()[i++]);
  }
}

config::Composition stored_composition(const job::JobSpec& spec, const Path& root) {
  const std::string source = "the config of run " + spec.id;
  const Value whole = config::parse_yaml(spec.recipe.composition, source);
  config::Composition composition{whole.at("config"), whole.at("hydra"), whole.at("xrun"),
                                  spec.overrides};
  // A program that resolves its config reads the environment itself, so xrun has no record of that.
  if (!spec.program_resolves_config)
    pin_environment(composition.config, config::parse_yaml(spec.config, source));
  composition.xrun.set("root", config::escape_interpolations(root.string()));
  return composition;
}

}  // namespace

int rerun_command(Arguments& arguments) {
  RunOptions run;
  SubmitOptions options;
  std::vector<std::string> overrides;
  run.declare(arguments);
  arguments.option("overrides", overrides, "Changes to the stored config");
  options.declare(arguments);
  if (!arguments.parse()) return exit_success;

  const results::Selection selection = run.select();
  const std::vector<results::Run> runs =
      run.database().runs(selection.sweep.name(), selection.index);
  if (runs.empty()) throw UsageError(fmt::format("'{}' has no run left to repeat", run.name()));
  const bool multirun = runs.size() > 1;
  std::optional<runner::Plan> plan;
  for (const results::Run& old : runs) {
    const job::JobSpec spec = job::read_spec(selection.sweep.spec(old.index));
    config::Composition composition = stored_composition(spec, selection.sweep.path.parent_path());
    const runner::Task task = runner::Task::of(spec.recipe);
    task.amend(composition, overrides);
    if (!plan) {
      if (::chdir(spec.recipe.cwd.c_str()) != 0) {
        tell(fmt::format("{} is gone, so the run starts from the working directory",
                         spec.recipe.cwd));
      }
      plan.emplace(task, composition, multirun);
    }
    plan->add(composition, multirun ? spec.swept : std::vector<std::string>());
  }
  return carry_out(*plan, options);
}

}  // namespace xrun::cli
