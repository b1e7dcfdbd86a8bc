#include "runner/follow_ups/stored_job.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/terminal.hpp"
#include "base/text.hpp"
#include "config/settings.hpp"
#include "config/stored_composition.hpp"
#include "runner/follow_ups/frozen_tree.hpp"
#include "runner/follow_ups/parent.hpp"
#include "runner/programs/hydra_script.hpp"
#include "xrun/config/json.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::runner {
namespace {

using config::Override;
using config::Value;

constexpr const char* unknown_checkpoint = "(the checkpoint of its own parent)";

// Where a value reads the environment, the new run gets what the old one got. All other
// interpolations stay, so that they follow the overrides and the new run's directory.
void pin_environment(Value& written, const Value& stored) {
  const std::string text = written.is_interpolation() ? written.as_string() : "";
  if (contains(text, "${oc.env:") && text.find("${") == text.rfind("${")) {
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

// Makes the changes from `before` to `after` in `stored`, which began as `before`.
Value with_changes(const Value& stored, const Value& before, const Value& after) {
  if (before == after) return stored;
  if (!stored.is_map() || !before.is_map() || !after.is_map()) return after;
  Value::Map merged;
  for (const auto& [key, value] : after.as_map()) {
    const Value* old = before.child(key.text());
    const Value* own = stored.child(key.text());
    merged.emplace_back(key, old && own ? with_changes(*own, *old, value) : value);
  }
  for (const auto& [key, value] : stored.as_map()) {
    if (!before.child(key.text()) && !after.child(key.text())) merged.emplace_back(key, value);
  }
  return Value(std::move(merged));
}

// A new option takes the place of an earlier one for its group, and adds the group if that did.
std::vector<std::string> lines_with_options(const std::vector<std::string>& earlier,
                                            const std::vector<Override>& options) {
  std::vector<Override> all = config::parse_overrides(earlier);
  for (const Override& option : options) {
    const auto same = std::ranges::find(all, option.target(), &Override::target);
    if (same == all.end()) {
      all.push_back(option);
    } else if (same->action == Override::Action::add && option.action == Override::Action::remove) {
      all.erase(same);
    } else {
      const bool adds = same->action == Override::Action::add;
      same->line = (adds && option.action == Override::Action::set ? "+" : "") + option.line;
    }
  }
  std::vector<std::string> lines(all.size());
  std::ranges::transform(all, lines.begin(), &Override::line);
  return lines;
}

}  // namespace

StoredTree::StoredTree(const job::SweepDir& sweep, const job::JobSpec& spec, CodeChoice choice) {
  const Path file = sweep.tree(spec.recipe.tree);
  if (spec.recipe.tree.empty() || ::access(file.c_str(), R_OK) != 0) return;
  text_ = read_file(file).value_or("");
  then_.emplace(tree_ = frozen_tree(text_, file));
  if (choice == CodeChoice::current) {
    // The configs that a script registers are known only from its submission.
    config::Tree today = tree_;
    today.files = nullptr;
    const auto is_there = [](const Path& folder) { return is_directory(folder); };
    if (std::ranges::all_of(today.extra_dirs, is_there))
      tree_ =
          frozen_tree(text_ = freeze_tree(today, spec.overrides, sweep.path.parent_path()), file);
  }
  now_.emplace(tree_);
  for (const auto& [group, options] : now_->groups(spec.overrides)) groups_.insert(group);
  program_ = spec.recipe.kind == job::ProgramKind::script
                 ? hydra_program(job::HydraOptions::parse(spec.recipe.options), tree_)
                 : command_program();
}

bool StoredTree::chooses_option(const Override& override) {
  const Value& value = override.element.value;
  if (!now_ || override.sweep || value.is_map() || override.key == "xrun/sweeper") return false;
  if (groups_.contains(override.key) && override.key != "xrun/launcher") return true;
  if (override.key != "launcher" && override.key != "xrun/launcher")
    return contains(override.key, "/");
  // A launcher that is chosen by its own name keeps the run's settings. A site's file brings its
  // own.
  return value.is_string() && std::ranges::count(launchers::launcher_names(), value.text()) == 0 &&
         std::ranges::count(now_->groups({})["xrun/launcher"], value.text()) > 0;
}

Override StoredTree::without_glob(const Override& override) {
  if (!override.sweep) return override;
  config::Composer composer(tree_);
  const std::vector<Override> all = composer.search_space({override.line}, true).overrides;
  return *std::ranges::find(all, override.left_side(), &Override::left_side);
}

config::Composition StoredTree::with_options(const config::Composition& stored,
                                             const std::vector<Override>& options) {
  std::vector<Override> spelt_out = options;
  for (Override& option : spelt_out) {
    if (option.key == "launcher" && !groups_.contains(option.key)) config::spell_out(option);
  }
  const config::Composition before = composes_itself(*program_)
                                         ? program_->compose(*then_, stored.overrides)
                                         : then_->compose(stored.overrides);
  config::Composition after = compose_without_stale_keys(
      lines_with_options(stored.overrides, spelt_out), then_->preview(stored.overrides).config);
  after.config = with_changes(stored.config, before.config, after.config);
  after.hydra = with_changes(stored.hydra, before.hydra, after.hydra);
  after.xrun = with_changes(stored.xrun, before.xrun, after.xrun);
  return after;
}

// The run may have set a key that only its own option has, or added one that the new option has.
config::Composition StoredTree::compose_without_stale_keys(std::vector<std::string> lines,
                                                           const Value& earlier) {
  std::vector<std::string> options = lines;
  const auto sets_value = [this](const Override& override) {
    return !override.is_under("xrun") && !override.is_under("hydra") && !chooses_option(override);
  };
  std::erase_if(options,
                [&](const auto& line) { return sets_value(config::parse_override(line)); });
  const Value of_files = now_->preview(options).config;
  const Value whole = now_->preview(lines).config;
  for (std::string& line : lines) {
    const Override override = config::parse_override(line);
    if (!sets_value(override)) continue;
    if (override.action == Override::Action::add && of_files.find(override.key))
      line.insert(0, "+");
    if (override.action != Override::Action::set || whole.find(override.key) ||
        !earlier.find(override.key))
      continue;
    const std::string text = fmt::format(
        "left out the run's override of '{}' where the new options have no such key", override.key);
    if (told_.insert(text).second) tell(text);
    line.clear();
  }
  std::erase(lines, "");
  return program_->compose(*now_, lines);
}

StoredJob::StoredJob(const job::SweepDir& sweep, const job::JobSpec& spec, StoredTree& tree)
    : task_(Task::of(spec)), tree_(tree) {
  const std::string source = "the config of run " + spec.id;
  stored_ = config::read_composition(spec.recipe.composition, source);
  // A program that resolves its config reads the environment itself, so xrun has no record of that.
  if (!spec.program_resolves_config)
    pin_environment(stored_.config, config::parse_yaml(spec.config, source));
  stored_.xrun.set("root", config::escape_interpolations(sweep.path.parent_path().string()));
  // The search that chose a trial is no part of it.
  stored_.xrun.put("sweeper", Value(Value::Map{{"name", "grid"}}));
  for (const Override& override : config::parse_overrides(spec.overrides)) {
    if (!override.is_under("xrun.sweeper") && override.key != "xrun/sweeper")
      stored_.overrides.push_back(override.line);
  }
}

config::Composition StoredJob::compose(const std::vector<std::string>& overrides) {
  std::vector<Override> options;
  std::vector<std::string> option_lines;
  std::vector<std::string> values;
  for (const Override& override : config::parse_overrides(overrides)) {
    const bool is_option = tree_.chooses_option(override);
    if (is_option) options.push_back(override);
    (is_option ? option_lines : values).push_back(override.line);
  }
  if (!options.empty() && !with_options_.contains(option_lines))
    with_options_[option_lines] = tree_.with_options(stored_, options);
  config::Composition composition = options.empty() ? stored_ : with_options_.at(option_lines);
  task_.program->amend(composition, values);
  if (lacks_checkpoint_ && contains(composition.config.repr() + composition.xrun.repr() +
                                        join(task_.command, " ") + join(task_.on_restart, " "),
                                    unknown_checkpoint)) {
    throw UsageError(
        "the run takes a checkpoint from its own parent, and which one is not known here before it "
        "has started. Override that value too, or wait until it has.");
  }
  return composition;
}

void StoredJob::pin_checkpoint(const std::string& path) {
  const Substitution pinned = checkpoint_as(path.empty() ? unknown_checkpoint : path);
  task_ = pinned.in(std::move(task_));
  stored_ = pinned.in(std::move(stored_));
  config::apply_overrides(stored_, {});
  with_options_.clear();
  lacks_checkpoint_ = path.empty();
}

std::string numbers_among_pins(const job::History& history) {
  if (!history.settled) return "";
  Value pins = config::parse_yaml(history.settled->pins, "the run's events");
  std::erase_if(pins.edit_map(), [](const auto& pin) {
    return pin.second.text().find_first_not_of("0123456789+-.e") != std::string::npos;
  });
  return config::to_json(pins);
}

}  // namespace xrun::runner
