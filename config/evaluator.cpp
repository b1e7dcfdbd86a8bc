#include "config/evaluator.hpp"

#include <fmt/format.h>

#include <boost/scope/scope_exit.hpp>
#include <utility>

#include "base/text.hpp"
#include "config/scalars.hpp"
#include "xrun/error.hpp"

namespace xrun::config {
namespace {

// Sets a flag until the result is destroyed.
auto set_for_scope(bool& flag) {
  flag = true;
  return boost::scope::scope_exit([&flag] { flag = false; });
}

std::string why_absent(const Node& container, const std::string& key) {
  const std::string path = container.path();
  if (container.value.is_list()) {
    return fmt::format("'{}' has {} items, counted from 0, and so no item {}.", path,
                       container.value.as_list().size(), key);
  }
  return fmt::format("there is no key '{}'.{}", join_path(path, key, '.'),
                     did_you_mean(key, container.value.keys()));
}

}  // namespace

Node* Node::child(std::string_view name) {
  const Value* member = value.child(name);
  return member ? &child(std::string(name), *member) : nullptr;
}

Node& Node::child(const Value& name, const Value& member) {
  auto& node = children_[&member];
  if (!node) node = std::make_unique<Node>(member, this, name);
  return *node;
}

std::string Node::path() const {
  return key.is_null() ? "" : join_path(parent->path(), key.text(), '.');
}

std::vector<std::string> split_key(std::string_view key) {
  std::string dotted = replace_all(replace_all(key, "]", ""), "[", ".");
  if (key.starts_with('[')) dotted.erase(0, 1);
  return split(dotted, '.');
}

Evaluator::Evaluator(Value tree, EvaluationContext context)
    : context_(std::move(context)), root_(std::move(tree)), settings_(context_.settings) {}

Node& Evaluator::adopt(Value value, Node& parent, Value key) {
  return *adopted_.emplace_back(std::make_unique<Node>(std::move(value), &parent, std::move(key)));
}

void Evaluator::fail(const Node& site, std::string_view reason) {
  const std::string path = site.path();
  site.value.place().fail(fmt::format("cannot resolve {}{}: {}", abbreviate(site.value.repr()),
                                      path.empty() ? "" : " at '" + path + "'", reason));
}

void Evaluator::spend(const Expression& expression, const Origin& place, int depth) {
  budget_.spend(expression.is_constant() ? expression.value : Value(), place, depth);
  for (const Expression& part : expression.parts) spend(part, place, depth + 1);
}

Outcome Evaluator::resolve(Node& node) {
  if (node.value.is_container()) return {{}, &node};
  if (!node.value.is_interpolation()) return {Expression::constant(node.value)};
  if (!node.outcome_) {
    if (node.busy_) fail(node, "it depends on itself. Give one key of the cycle a plain value.");
    const auto busy = set_for_scope(node.busy_);
    const Origin& place = node.value.place();
    Outcome outcome = evaluate(parse_interpolation(node.value.as_string(), place), node);
    // A copy of another key keeps that key's origin, which is where a wrong value is to be fixed.
    Value& value = outcome.expression.value;
    if (!value.place().source) value = value.with_place(place);
    node.outcome_ = std::move(outcome);
  }
  return *node.outcome_;
}

Expression Evaluator::settle(const Outcome& outcome) {
  return outcome.container ? settle(*outcome.container) : outcome.expression;
}

Expression Evaluator::settle(Node& node) {
  if (!holds_interpolation(node.value)) return Expression::constant(node.value);
  const Origin& place = node.value.place();
  const Nesting nesting(depth_, place);
  if (!node.value.is_container()) {
    const Outcome outcome = resolve(node);
    if (!outcome.container) return outcome.expression;
    if (outcome.container->busy_) fail(node, "it would contain itself. Point it at a plain value.");
    Expression copy = settle(*outcome.container);
    spend(copy, place, depth_);
    return copy;
  }
  if (node.settled_) return *node.settled_;
  if (node.busy_) fail(node, "it would contain itself. Give one key of the cycle a plain value.");
  const auto busy = set_for_scope(node.busy_);
  return node.settled_.emplace(settle_members(node));
}

Expression Evaluator::settle_members(Node& container) {
  const bool is_list = container.value.is_list();
  const std::size_t size =
      is_list ? container.value.as_list().size() : container.value.as_map().size();
  Value known = container.value;
  std::vector<std::pair<std::size_t, Expression>> waiting;
  for (std::size_t i = 0; i < size; ++i) {
    const Value& member =
        is_list ? container.value.as_list()[i] : container.value.as_map()[i].second;
    if (!holds_interpolation(member)) continue;
    const Value key = is_list ? Value(static_cast<int>(i)) : container.value.as_map()[i].first;
    Expression settled = settle(container.child(key, member));
    if (settled.is_constant()) {
      (is_list ? known.edit_list()[i] : known.edit_map()[i].second) = std::move(settled.value);
    } else {
      waiting.emplace_back(is_list ? i : 2 * i + 1, std::move(settled));
    }
  }
  if (waiting.empty()) return Expression::constant(std::move(known));
  Expression result = Expression::unfolded(known);
  for (auto& [position, expression] : waiting) result.parts[position] = std::move(expression);
  return result;
}

Outcome Evaluator::evaluate(const Expression& expression, Node& site) {
  if (expression.is_constant()) return {expression};
  const Nesting nesting(depth_, site.value.place());
  Outcome outcome;
  if (expression.kind == Expression::Kind::text) {
    outcome.expression = join(expression, site).folded();
  } else if (expression.kind == Expression::Kind::reference) {
    outcome = follow(expression, site);
  } else if (expression.kind == Expression::Kind::call) {
    outcome = call(expression, site);
  } else {
    Expression container{expression.kind};
    for (const Expression& part : expression.parts) {
      container.parts.push_back(settle(evaluate(part, site)));
      spend(container.parts.back(), site.value.place());
    }
    outcome.expression = std::move(container).folded();
  }
  spend(outcome.expression, site.value.place());
  return outcome;
}

Expression Evaluator::join(const Expression& expression, Node& site) {
  Expression text{Expression::Kind::text};
  std::string literal;
  for (const Expression& part : expression.parts) {
    Outcome outcome = evaluate(part, site);
    // As in OmegaConf, a container is printed with its interpolations unresolved.
    const Value& value = outcome.container ? outcome.container->value : outcome.expression.value;
    if (outcome.container) budget_.spend(value, site.value.place());
    if (!outcome.expression.is_constant()) {
      text.append(Expression::constant(std::exchange(literal, {})));
      text.append(std::move(outcome.expression));
    } else if (expression.kind == Expression::Kind::reference && !value.is_string()) {
      fail(site, fmt::format("part of the key is {}, and must be a string. Put it in quotes.",
                             value.describe()));
    } else {
      literal += value.text();
    }
  }
  text.append(Expression::constant(std::move(literal)));
  return text;
}

Outcome Evaluator::follow(const Expression& reference, Node& site) {
  Expression key = join(reference, site).folded();
  if (key.is_constant()) return follow(key.value.as_string(), site);
  // The worker does not have the config, so it gets the whole container to select from.
  std::string known = key.parts.front().is_constant() ? key.parts.front().value.as_string() : "";
  if (known.find_first_not_of(".[") == std::string::npos) {
    fail(site, "only the worker knows the start of this key. Put the choices under one plain key.");
  }
  key.parts.front().value = known.ends_with('[') ? "[" : "";
  known.pop_back();
  return {Expression::call(pick_resolver, {settle(follow(known, site)), std::move(key)})};
}

Outcome Evaluator::follow(const std::string& key, Node& site) {
  Selection selection = select(key, site);
  if (!selection.outcome) {
    fail(site,
         selection.why_not + (site.key.is_null() ? " For a literal '${', write '\\${'." : ""));
  }
  for (const Node* above = site.parent; above; above = above->parent) {
    if (above == selection.outcome->container) {
      fail(site, "it points at a container that holds it. Point it at one of the keys.");
    }
  }
  return std::move(*selection.outcome);
}

Evaluator::Selection Evaluator::select(std::string_view key, Node& site) {
  Node* start = key.starts_with('.') ? &site : &site.root();
  for (; key.starts_with('.'); key.remove_prefix(1)) {
    start = start->parent;
    if (!start) fail(site, "the dots lead above the top of the config. Remove one.");
  }
  Outcome outcome{{}, start};
  const auto names = key.empty() ? std::vector<std::string>() : split_key(key);
  const Node* last = start;
  for (auto name = names.begin(); name != names.end(); ++name) {
    if (!outcome.expression.is_constant()) {
      Expression rest = Expression::constant(xrun::join({name, names.end()}, "."));
      return {Outcome{Expression::call(pick_resolver, {outcome.expression, std::move(rest)})}};
    }
    if (!outcome.container) {
      const Value& value = outcome.expression.value;
      return {{},
              fmt::format("'{}' is {}, and has no key '{}'.{}", last->path(), value.describe(),
                          *name, value.is_container() ? " Pass it through oc.create." : "")};
    }
    if (outcome.container->value.is_list() && !python_int(*name)) {
      fail(site, fmt::format("'{}' is a list, and '{}' is no index.", last->path(), *name));
    }
    Node* next = outcome.container->child(*name);
    if (!next) return {{}, why_absent(*outcome.container, *name)};
    if (next->value.is_missing()) {
      return {{}, fmt::format("'{0}' is mandatory and has no value. Add {0}=VALUE.", next->path())};
    }
    outcome = resolve(*next);
    last = next;
  }
  return {std::move(outcome)};
}

}  // namespace xrun::config
