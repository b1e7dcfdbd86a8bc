#include "runner/follow_ups/parent.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "job/checkpoints.hpp"
#include "job/hydra_inputs.hpp"
#include "job/parent.hpp"
#include "job/secrets.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::runner {
namespace {

using config::Expression;
using config::Value;

Expression expression_of(const Value& frozen) {
  if (frozen.is_interpolation()) return config::parse_interpolation(frozen.as_string(), {});
  if (!config::holds_interpolation(frozen)) return Expression::constant(frozen);
  Expression container = Expression::unfolded(frozen);
  for (Expression& part : container.parts) part = expression_of(part.value);
  return std::move(container).folded();
}

void add_leaves(const Value& tree, const std::string& path, std::vector<std::string>& keys) {
  if (!tree.is_map()) return keys.push_back(path);
  for (const auto& [key, value] : tree.as_map())
    add_leaves(value, join_path(path, key.text(), '.'), keys);
}

// A script that composes for itself would find `${from:...}` in its files, so it gets overrides.
void override_what_has_changed(const Value& before, config::Composition& bound) {
  const std::vector<config::Override> given = config::parse_overrides(bound.overrides);
  std::vector<std::string> keys;
  add_leaves(before, "", keys);
  for (const std::string& key : keys) {
    const Value* value = bound.config.find(key);
    if (value == nullptr || *value == before.at(key) ||
        std::ranges::count(given, key, &config::Override::key) > 0)
      continue;
    bound.overrides.push_back(fmt::format("++{}={}", key, config::Element::of(*value).text));
  }
}

class ComposingProgram : public Program {
 public:
  explicit ComposingProgram(Compose compose) : compose_(std::move(compose)) {}

  job::ProgramKind kind() const override { return job::ProgramKind::command; }
  config::Tree tree(const ConfigOptions& options) const override { return options.tree({}); }
  config::Composition compose(config::Composer& composer, const Words& overrides) override {
    return compose_(composer, overrides);
  }

 private:
  Compose compose_;
};

}  // namespace

void link_to_parent(job::JobSpec& spec, job::ParentLink& parent, bool shares_files) {
  const job::Recipe& recipe = spec.recipe;
  parent.gives_checkpoint =
      contains(recipe.composition + join(recipe.command, " ") + join(recipe.on_restart, " "),
               job::parent_checkpoint_text);
  if (parent.gives_checkpoint && shares_files && !parent.must_succeed) {
    try {
      if (parent.checkpoint.empty())
        parent.checkpoint = job::checkpoint_of_parent({parent.dir}, parent.name());
    } catch (const Error& error) {
      throw UsageError(error.what());
    }
    if (!std::filesystem::exists(parent.checkpoint))
      throw UsageError(fmt::format("{}, the checkpoint of the parent {}, is gone.",
                                   parent.checkpoint, parent.name()));
  }
  spec.parent = parent;
  if (!parent.gives_checkpoint) spec.parent->checkpoint.clear();
}

Task composing_with(Compose compose) {
  return {std::make_shared<ComposingProgram>(std::move(compose))};
}

bool composes_itself(const Program& program) {
  return program.kind() == job::ProgramKind::script &&
         job::HydraOptions::parse(program.stored_options()).mode ==
             job::HydraOptions::Mode::overrides;
}

Parent::Parent(results::Run run, Plan& plan, const config::Composition& sample)
    : run_(std::move(run)),
      sweep_{plan.dir().path.parent_path() / run_.sweep},
      secrets_(plan.secrets()) {
  const Path own_dir = job::read_spec(sweep_.spec(run_.index)).dir;
  std::error_code missing;
  const bool is_here =
      run_.dir != sweep_.mirror(run_.index).path &&
      (exists(run_.dir, missing) || equivalent(own_dir.parent_path(), sweep_.path, missing));
  const std::string launcher = launcher_named_in(sample);
  if (plan.shares_files(launcher)) {
    dir_ = is_here ? run_.dir : "";
    why_unseen_ = fmt::format(
        "the files of {0} are not on this machine. Give launcher={1}, or fetch them once it has "
        "ended: xrun pull {0}",
        run_.name(), run_.launcher);
  } else {
    dir_ = launcher == run_.launcher ? own_dir : "";
    why_unseen_ =
        fmt::format("jobs of the launcher {} do not see the files of {}. Give launcher={}.",
                    launcher, run_.name(), run_.launcher);
  }
}

job::ParentLink Parent::link(bool is_followed, bool must_succeed) const {
  return {run_.id, run_.sweep, run_.index, dir_, is_followed, must_succeed};
}

Substitution Parent::answers() { return {"from", std::bind_front(&Parent::answer, this)}; }

Task Parent::bind(Task task) { return answers().in(std::move(task)); }

config::Composition Parent::bind(const config::Composition& composition, const Program& program) {
  config::Composition bound = answers().in(composition);
  if (composes_itself(program)) override_what_has_changed(composition.config, bound);
  if (bound.overrides != composition.overrides) config::apply_overrides(bound, {});
  return bound;
}

Expression Parent::answer(const std::string& question) {
  constexpr std::string_view of_config = "config.";
  if (question == "config") return config_value("");
  if (question.starts_with(of_config)) return config_value(question.substr(of_config.size()));
  if (question != "dir" && question != "checkpoint") {
    throw UsageError(
        fmt::format("a parent has no '{}'.{} Write ${{from:checkpoint}}, ${{from:dir}} or "
                    "${{from:config.KEY}}, "
                    "with no interpolation inside.",
                    question, did_you_mean(question, {"checkpoint", "dir"})));
  }
  if (dir_.empty()) throw UsageError(why_unseen_);
  return question == "dir" ? Expression::constant(dir_)
                           : config::parse_interpolation(job::parent_checkpoint_text, {});
}

Expression Parent::config_value(const std::string& key) {
  if (!config_) {
    const job::JobSpec spec = job::read_spec_as_run(sweep_, run_.index);
    config_ = config::parse_yaml(spec.config, "the config of run " + run_.id);
    is_left_to_script_ = spec.program_resolves_config && !job::read_history({run_.dir}).settled;
  }
  const Value* value = key.empty() ? &*config_ : config_->find(key);
  if (is_left_to_script_ && (value == nullptr || contains(config::to_yaml(*value), "\\${"))) {
    throw UsageError(
        fmt::format("only the script of {} could tell its '{}', and that has not started yet.",
                    run_.name(), key));
  }
  if (value == nullptr) {
    std::vector<std::string> keys;
    add_leaves(*config_, "", keys);
    throw UsageError(fmt::format("the config of {} has no key '{}'.{}", run_.name(), key,
                                 did_you_mean(key, keys)));
  }
  if (config::holds_interpolation(*value)) {
    auto secrets = job::SweepSecrets::read(sweep_.secrets()).values;
    const std::string text = value->repr();
    std::erase_if(secrets, [&](const auto& secret) { return !contains(text, secret.first); });
    secrets_.restore(secrets);
  }
  const Substitution own_facts(
      "xrun", [this](const std::string& fact) -> std::optional<Expression> {
        if (fact == "output_dir") return answer("dir");
        throw UsageError(fmt::format("in {} it has ${{xrun:{}}}, which only its workers knew.",
                                     run_.name(), fact));
      });
  return own_facts.in(expression_of(*value));
}

}  // namespace xrun::runner
