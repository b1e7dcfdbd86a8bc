#include "config/interpolation.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "config/scalars.hpp"
#include "xrun/config/resolve.hpp"

namespace xrun::config {
namespace {

std::string print_argument(const Expression& expression);
std::string print_interpolation(const Expression& expression);

// Backslashes are doubled where the parser halves them: before `${`, before `quote`, and at the
// end if one of those follows.
std::string escape_literal(std::string_view text, char quote, bool special_follows) {
  std::string escaped;
  std::size_t backslashes = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i).starts_with("${") || (quote != '\0' && text[i] == quote)) {
      escaped.append(backslashes + 1, '\\');
    }
    backslashes = text[i] == '\\' ? backslashes + 1 : 0;
    escaped += text[i];
  }
  return escaped.append(special_follows ? backslashes : 0, '\\');
}

std::string print_text(const std::vector<Expression>& parts, char quote) {
  std::string text;
  for (const Expression& part : parts) {
    const bool special_follows = quote != '\0' || &part != &parts.back();
    text += part.is_constant() ? escape_literal(part.value.text(), quote, special_follows)
                               : print_interpolation(part);
  }
  return text;
}

std::string print_sequence(const Expression& expression, std::size_t first) {
  std::string text;
  for (std::size_t i = first; i < expression.parts.size(); ++i) {
    if (i > first) text += expression.kind == Expression::Kind::map && i % 2 == 1 ? ':' : ',';
    text += print_argument(expression.parts[i]);
  }
  return text;
}

std::string print_pick(const std::string& argument) {
  return std::string("${") + pick_resolver + ':' + argument + '}';
}

std::string print_interpolation(const Expression& expression) {
  if (expression.kind == Expression::Kind::reference) {
    return "${" + print_text(expression.parts, '\0') + '}';
  }
  if (expression.kind != Expression::Kind::call) return print_pick(print_argument(expression));
  const Expression& name = expression.parts.front();
  return "${" + (name.is_constant() ? name.value.text() : print_text(name.parts, '\0')) + ':' +
         print_sequence(expression, 1) + '}';
}

std::string print_argument(const Expression& expression) {
  const Value& value = expression.value;
  switch (expression.kind) {
    case Expression::Kind::constant:
      break;
    case Expression::Kind::text:
      return '\'' + print_text(expression.parts, '\'') + '\'';
    case Expression::Kind::list:
      return '[' + print_sequence(expression, 0) + ']';
    case Expression::Kind::map:
      return print_pick('{' + print_sequence(expression, 0) + '}');
    default:
      return print_interpolation(expression);
  }
  if (value.is_container()) return print_argument(Expression::unfolded(value));
  if (!value.is_string()) return value.is_number() ? value.text() : value.describe();
  const std::string& text = value.as_string();
  if (is_identifier(text) && argument_scalar(text).is_string()) return text;
  return '\'' + escape_literal(text, '\'', true) + '\'';
}

Value expression_value(const Expression& expression, bool escape) {
  const Value& value = expression.value;
  if (expression.is_constant()) {
    if (!escape || !holds_interpolation(value)) return value;
    if (value.is_container()) return expression_value(Expression::unfolded(value), escape);
    return Value(escape_interpolations(value.as_string())).with_place(value.place());
  }
  if (expression.kind == Expression::Kind::list || expression.kind == Expression::Kind::map) {
    Expression container{expression.kind, value};
    for (const Expression& part : expression.parts) {
      const bool is_key =
          expression.kind == Expression::Kind::map && container.parts.size() % 2 == 0;
      container.parts.push_back(Expression::constant(expression_value(part, escape && !is_key)));
    }
    return std::move(container).folded().value;
  }
  const bool joins = expression.kind == Expression::Kind::text && expression.parts.size() > 1;
  return Value(joins ? print_text(expression.parts, '\0') : print_interpolation(expression))
      .with_place(value.place());
}

}  // namespace

Expression Expression::call(const std::string& name, std::vector<Expression> arguments) {
  arguments.insert(arguments.begin(), constant(name));
  return {Kind::call, {}, std::move(arguments)};
}

Expression Expression::unfolded(const Value& container) {
  Expression result{container.is_list() ? Kind::list : Kind::map, container};
  if (container.is_list()) {
    for (const Value& item : container.as_list()) result.parts.push_back(constant(item));
    return result;
  }
  for (const auto& [key, item] : container.as_map()) {
    result.parts.push_back(constant(key));
    result.parts.push_back(constant(item));
  }
  return result;
}

void Expression::append(Expression part) {
  if (part.kind == Kind::text) {
    for (Expression& inner : part.parts) append(std::move(inner));
  } else if (!part.is_constant()) {
    parts.push_back(std::move(part));
  } else if (!parts.empty() && parts.back().is_constant()) {
    parts.back().value = parts.back().value.as_string() + part.value.text();
  } else if (!part.value.is_string() || !part.value.as_string().empty()) {
    parts.push_back(constant(part.value.is_string() ? part.value : part.value.text()));
  }
}

Expression Expression::folded() && {
  if (!std::ranges::all_of(parts, &Expression::is_constant)) return std::move(*this);
  if (kind == Kind::text) return parts.empty() ? constant("") : std::move(parts.front());
  if (kind == Kind::list) {
    Value::List items;
    for (Expression& part : parts) items.push_back(std::move(part.value));
    return constant(Value(std::move(items)).with_place(value.place()));
  }
  if (kind != Kind::map) return std::move(*this);
  // A map from a config has no repeated key, and may be too large to search for each.
  const bool distinct = value.is_map();
  Value map{Value::Map{}};
  for (std::size_t i = 0; i + 1 < parts.size(); i += 2) {
    if (distinct) {
      map.edit_map().emplace_back(std::move(parts[i].value), std::move(parts[i + 1].value));
    } else {
      map.put(parts[i].value, std::move(parts[i + 1].value));
    }
  }
  return constant(map.with_place(value.place()));
}

bool holds_interpolation(const Value& tree) {
  if (tree.is_list()) return std::ranges::any_of(tree.as_list(), holds_interpolation);
  if (!tree.is_map()) return tree.is_interpolation();
  return std::ranges::any_of(tree.as_map(), holds_interpolation, &Value::Map::value_type::second);
}

void for_each_interpolation(const Value& tree, const std::function<void(const Value&)>& visit) {
  if (tree.is_interpolation()) {
    visit(tree);
  } else if (tree.is_list()) {
    for (const Value& item : tree.as_list()) for_each_interpolation(item, visit);
  } else if (tree.is_map()) {
    for (const auto& entry : tree.as_map()) for_each_interpolation(entry.second, visit);
  }
}

Value map_interpolations(Value tree, const std::function<Value(const Value&)>& change) {
  if (tree.is_interpolation()) return change(tree);
  if (tree.is_list()) {
    for (Value& item : tree.edit_list()) item = map_interpolations(item, change);
  } else if (tree.is_map()) {
    for (auto& [key, value] : tree.edit_map()) value = map_interpolations(value, change);
  }
  return tree;
}

Value frozen_value(const Expression& expression) { return expression_value(expression, true); }
Value displayed_value(const Expression& expression) { return expression_value(expression, false); }

std::string escape_interpolations(std::string_view text) {
  return escape_literal(text, '\0', false);
}

}  // namespace xrun::config
