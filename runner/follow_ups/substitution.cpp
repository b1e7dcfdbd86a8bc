#include "runner/follow_ups/substitution.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "job/parent.hpp"

namespace xrun::runner {
namespace {

using config::Expression;
using config::Value;

Expression as_text(Expression expression) {
  Expression joined{Expression::Kind::text};
  joined.append(std::move(expression));
  return std::move(joined).folded();
}

}  // namespace

bool Substitution::may_call(const std::string& text) const {
  return contains(text, "${" + resolver_ + ":");
}

Expression Substitution::in(Expression expression) const {
  for (Expression& part : expression.parts) part = in(std::move(part));
  if (expression.kind == Expression::Kind::text) return as_text(std::move(expression));
  if (expression.kind != Expression::Kind::call || expression.parts.front().value != resolver_)
    return expression;
  const bool is_plain = expression.parts.size() == 2 && expression.parts.back().is_constant();
  return answer_(is_plain ? expression.parts.back().value.text() : "").value_or(expression);
}

Value Substitution::in(const Value& tree) const {
  return config::map_interpolations(tree, [this](const Value& value) {
    if (!may_call(value.as_string())) return value;
    Expression expression = config::parse_interpolation(value.as_string(), value.place());
    try {
      return config::frozen_value(in(std::move(expression))).with_place(value.place());
    } catch (const UsageError& error) {
      value.place().fail(
          fmt::format("cannot resolve {}: {}", abbreviate(value.repr()), error.what()));
    }
  });
}

config::Composition Substitution::in(config::Composition composition) const {
  composition.config = in(composition.config);
  composition.xrun = in(composition.xrun);
  composition.overrides = in_overrides(std::move(composition.overrides));
  // The rest of Hydra's node only repeats the overrides, or is xrun's to set.
  for (const char* key : {"job.name", "job.env_set", "callbacks"}) {
    if (const Value* value = composition.hydra.find(key)) composition.hydra.set(key, in(*value));
  }
  return composition;
}

Task Substitution::in(Task task) const {
  task.command = in_command(std::move(task.command));
  task.on_restart = in_overrides(std::move(task.on_restart));
  return task;
}

std::vector<std::string> Substitution::in_command(std::vector<std::string> words) const {
  for (std::string& word : words) {
    const Value changed = in(Value(word));
    word = changed.is_string() ? changed.as_string() : changed.text();
  }
  return words;
}

std::vector<std::string> Substitution::in_overrides(std::vector<std::string> lines) const {
  for (std::string& line : lines) {
    if (!may_call(line)) continue;
    const config::Override override = config::parse_override(line);
    if (const Value changed = in(override.element.value); changed != override.element.value)
      line = override.left_side() + "=" + config::Element::of(changed).text;
  }
  return lines;
}

Substitution checkpoint_as(const std::string& path) {
  return {"xrun", [path](const std::string& fact) -> std::optional<Expression> {
            if (fact != job::parent_checkpoint_fact) return std::nullopt;
            return Expression::constant(path);
          }};
}

bool mentions_parent(const config::Composition& composition) {
  bool is_mentioned = false;
  Substitution("from", [&](const std::string& /*argument*/) {
    is_mentioned = true;
    return std::nullopt;
  }).in(composition);
  return is_mentioned;
}

}  // namespace xrun::runner
