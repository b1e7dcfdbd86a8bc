#include "xrun/config/resolve.hpp"

#include "config/evaluator.hpp"
#include "config/secrets/variables.hpp"
#include "xrun/error.hpp"

namespace xrun::config {
namespace {

// The `hydra` node as Hydra would have it in this job.
Value hydra_in_job(Value hydra, const JobFacts& facts) {
  const auto set_path = [&](std::string_view key, const std::filesystem::path& path) {
    hydra.set(key, escape_interpolations(path.string()));
  };
  // Hydra's schema makes these keys strings, whatever they interpolate.
  const auto make_text = [&](std::string_view key) {
    const Value* value = hydra.find(key);
    if (!value || !value->is_interpolation()) return;
    Expression text{Expression::Kind::text, *value};
    text.append(parse_interpolation(value->as_string(), value->place()));
    if (text.parts.size() == 1) hydra.set(key, frozen_value(text));
  };
  make_text("job.name");
  hydra.set("mode", facts.multirun ? "MULTIRUN" : "RUN");
  if (facts.multirun && facts.number) {
    hydra.set("job.num", static_cast<std::int64_t>(*facts.number));
    hydra.set("job.id", std::to_string(*facts.number));
  }
  const Value* name = hydra.find("job.name");
  const Value* config_name = hydra.find("job.config_name");
  if (name && name->is_missing() && config_name) {
    set_path("job.name", std::filesystem::path(config_name->text()).stem());
  }
  if (facts.output_dir.empty()) {
    for (const char* key : {"run.dir", "sweep.dir", "sweep.subdir"}) make_text(key);
    hydra.set("runtime.output_dir",
              facts.multirun ? "${xrun.absolute:${hydra.sweep.dir}/${hydra.sweep.subdir}}"
                             : "${xrun.absolute:${hydra.run.dir}}");
  } else {
    set_path("runtime.output_dir", facts.output_dir);
    set_path("run.dir", facts.output_dir);
    set_path("sweep.dir", facts.output_dir.parent_path());
    set_path("sweep.subdir", facts.output_dir.filename());
  }
  return hydra;
}

EvaluationContext job_context(const Composition& composition, const JobFacts& facts,
                              bool defer_secrets) {
  Value settings = composition.config.is_map() ? composition.config : Value(Value::Map{});
  settings.put("hydra", hydra_in_job(composition.hydra, facts));
  settings.put("xrun", composition.xrun);
  return {facts.now, settings, defer_secrets, listed_secrets(settings)};
}

// Returns `tree` with `change(node)` in place of each interpolation.
template <class Change>
Value change_interpolations(Node& tree, Change change) {
  if (tree.value.is_interpolation()) return change(tree);
  Value changed = tree.value;
  if (!holds_interpolation(changed)) return changed;
  if (changed.is_list()) {
    const Value::List& items = tree.value.as_list();
    for (std::size_t i = 0; i < items.size(); ++i) {
      changed.edit_list()[i] =
          change_interpolations(tree.child(static_cast<int>(i), items[i]), change);
    }
  } else {
    const Value::Map& entries = tree.value.as_map();
    for (std::size_t i = 0; i < entries.size(); ++i) {
      changed.edit_map()[i].second =
          change_interpolations(tree.child(entries[i].first, entries[i].second), change);
    }
  }
  return changed;
}

Value where_possible(Evaluator& evaluator, Node& node, Value (*to_value)(const Expression&)) {
  try {
    return to_value(evaluator.settle(node));
  } catch (const UsageError&) {
    return to_value(Expression::constant(node.value));
  }
}

// Whether each rank of a script would get another value, or none.
bool differs_by_rank(const Expression& expression) {
  const auto part_is = [&](std::size_t index, const char* text) {
    return index < expression.parts.size() && expression.parts[index].value == text;
  };
  if (expression.kind == Expression::Kind::reference)
    return part_is(0, "hydra.job.override_dirname");
  return expression.kind == Expression::Kind::call &&
         (part_is(0, "now") || (part_is(0, "hydra") && part_is(1, "job.override_dirname")));
}

// Returns whether it changed anything.
bool settle_time(Expression& expression, Evaluator& evaluator, Node& site) {
  if (differs_by_rank(expression)) {
    expression = evaluator.evaluate(expression, site).expression;
    return true;
  }
  bool changed = false;
  for (Expression& part : expression.parts) changed |= settle_time(part, evaluator, site);
  if (changed && expression.kind == Expression::Kind::text) {
    Expression joined{Expression::Kind::text};
    joined.append(std::move(expression));
    expression = std::move(joined).folded();
  }
  return changed;
}

}  // namespace

Resolver::Resolver(const Composition& composition, JobFacts facts)
    : composition_(composition), facts_(std::move(facts)) {}

Resolver::~Resolver() = default;

Evaluator& Resolver::evaluator(bool defer_secrets) {
  auto& made = defer_secrets ? freezing_ : revealing_;
  if (!made) {
    made = std::make_unique<Evaluator>(composition_.config,
                                       job_context(composition_, facts_, defer_secrets));
  }
  return *made;
}

Value Resolver::resolved_config() {
  Evaluator& revealing = evaluator(false);
  return displayed_value(revealing.settle(revealing.root()));
}

Value Resolver::resolved_hydra() {
  Evaluator& revealing = evaluator(false);
  return change_interpolations(*revealing.settings().child("hydra"), [&](Node& node) {
    return where_possible(revealing, node, displayed_value);
  });
}

Value Resolver::resolved_xrun() {
  Evaluator& revealing = evaluator(false);
  return displayed_value(revealing.settle(*revealing.settings().child("xrun")));
}

Value Resolver::frozen_config() {
  Evaluator& freezing = evaluator(true);
  return frozen_value(freezing.settle(freezing.root()));
}

Value Resolver::frozen_xrun() {
  Evaluator& freezing = evaluator(true);
  return frozen_value(freezing.settle(*freezing.settings().child("xrun")));
}

std::string Resolver::frozen_text(std::string_view text) {
  Evaluator& freezing = evaluator(true);
  const Expression settled = freezing.settle(freezing.adopt(std::string(text), freezing.root()));
  if (settled.kind == Expression::Kind::call) return frozen_value(settled).as_string();
  Expression joined{Expression::Kind::text};
  joined.append(settled);
  return frozen_value(std::move(joined).folded()).as_string();
}

Value Resolver::frozen_config_where_possible() {
  Evaluator& freezing = evaluator(true);
  return change_interpolations(
      freezing.root(), [&](Node& node) { return where_possible(freezing, node, frozen_value); });
}

Value Resolver::with_time_settled(const Value& node) {
  Evaluator& freezing = evaluator(true);
  return change_interpolations(freezing.adopt(node, freezing.settings()), [&](Node& site) {
    Expression expression = parse_interpolation(site.value.as_string(), site.value.place());
    if (!settle_time(expression, freezing, site)) return site.value;
    return frozen_value(expression).with_place(site.value.place());
  });
}

bool Resolver::is_secret(const std::string& variable) {
  return config::is_secret(variable, evaluator(true).context().secrets);
}

std::vector<std::string> Resolver::notices() const {
  std::set<std::string> all;
  for (const Evaluator* made : {freezing_.get(), revealing_.get()}) {
    if (made) all.insert(made->notices().begin(), made->notices().end());
  }
  return {all.begin(), all.end()};
}

Value thaw(const Value& frozen, const WorkerFacts& facts) {
  Evaluator evaluator(frozen, {.worker = &facts});
  return evaluator
      .settle(frozen.is_container() ? evaluator.root() : evaluator.adopt(frozen, evaluator.root()))
      .value;
}

std::string thaw_text(std::string_view frozen, const WorkerFacts& facts) {
  return thaw(std::string(frozen), facts).text();
}

}  // namespace xrun::config
