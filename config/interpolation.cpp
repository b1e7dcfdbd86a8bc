// Parses interpolations into expressions, and prints expressions so that they parse back.

#include "config/interpolation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "config/cursor.hpp"
#include "config/scalars.hpp"
#include "xrun/config/resolve.hpp"

namespace xrun::config {
namespace {

class InterpolationParser : Cursor {
 public:
  InterpolationParser(std::string_view text, const Origin& place) : Cursor(text, place) {}

  Expression whole_text() { return unwrapped(text('\0')); }

  Expression whole_argument() {
    Expression result = element();
    if (!at_end()) expected("the end");
    return result;
  }

 private:
  using Kind = Expression::Kind;

  [[noreturn]] void expected(std::string_view what) const {
    fail(
        fmt::format("malformed interpolation: expected {}, but found {}. For a literal '${{', "
                    "write '\\${{'.",
                    what, found()));
  }

  // A lone interpolation keeps the type of its value.
  static Expression unwrapped(Expression text) {
    if (text.parts.size() == 1) return std::move(text.parts.front());
    return std::move(text).folded();
  }

  // Reads up to the closing `quote`, if any. Backslashes escape only before it and before `${`.
  Expression text(char quote) {
    Expression result{Kind::text};
    std::string literal;
    for (;;) {
      literal += take_while([&](char c) { return c != '\\' && c != '$' && c != quote; });
      const std::size_t backslashes = take_while([](char c) { return c == '\\'; }).size();
      const bool opens = rest().starts_with("${");
      const bool closes = quote != '\0' && peek() == quote;
      literal.append(opens || closes ? backslashes / 2 : backslashes, '\\');
      const bool special = (opens || closes) && backslashes % 2 == 0;
      if (!special && !at_end()) {
        literal += text_[position_++];
        continue;
      }
      if (!literal.empty()) result.append(Expression::constant(std::exchange(literal, {})));
      if (!opens) break;
      result.append(interpolation());
    }
    if (quote != '\0' && !take({&quote, 1})) expected("a closing quote");
    return result;
  }

  Expression interpolation() {
    const Nesting nesting = nest();
    take("${");
    skip_spaces();
    Expression key{Kind::reference};
    const auto add = [&](std::string_view part) {
      if (!part.empty()) key.append(Expression::constant(std::string(part)));
    };
    const std::string_view dots = take_while([](char c) { return c == '.'; });
    add(dots);
    bool can_be_resolver = dots.empty();
    for (bool first = true; first || is_one_of(peek(), ".["); first = false) {
      const bool bracket = take("[");
      add(bracket ? "[" : !first && take(".") ? "." : "");
      if (rest().starts_with("${")) {
        key.append(interpolation());
      } else {
        const auto name = take_while([](char c) { return !is_one_of(c, "\\{}()[]:. \t'\""); });
        if (name.empty()) expected("a key");
        can_be_resolver = can_be_resolver && is_identifier(name);
        add(name);
      }
      if (!bracket) continue;
      if (!take("]")) expected("']'");
      add("]");
      can_be_resolver = false;
    }
    if (take_spaced("}")) return key;
    if (!can_be_resolver || !take_spaced(":")) expected("'}'");
    key.kind = Kind::text;
    return call(std::move(key).folded());
  }

  Expression call(Expression name) {
    const bool outer = std::exchange(quoted_keys_, name.value == pick_resolver);
    Expression result = sequence("}");
    quoted_keys_ = outer;
    result.kind = Kind::call;
    result.parts.insert(result.parts.begin(), std::move(name));
    return result;
  }

  // An element that is left out is an empty string.
  Expression sequence(std::string_view closing) {
    Expression list{Kind::list};
    if (take_spaced(closing)) return list;
    do {
      skip_spaces();
      const bool left_out = peek() == ',' || rest().starts_with(closing);
      list.parts.push_back(left_out ? Expression::constant("") : element());
    } while (take_spaced(","));
    if (!take_spaced(closing)) expected_separator(closing);
    return list;
  }

  [[noreturn]] void expected_separator(std::string_view closing) const {
    if (at_end()) expected(fmt::format("'{}'", closing));
    fail(fmt::format("malformed interpolation: unexpected {}. Put the argument in quotes.",
                     found()));
  }

  Expression element() {
    const Nesting nesting = nest();
    if (at_quote()) return quoted();
    if (take("[")) return sequence("]").folded();
    return take("{") ? map() : unquoted(false);
  }

  bool at_quote() const { return is_one_of(peek(), "'\""); }
  Expression quoted() { return text(text_[position_++]).folded(); }

  Expression map() {
    Expression result{Kind::map};
    if (take_spaced("}")) return std::move(result).folded();
    do {
      skip_spaces();
      result.parts.push_back(quoted_keys_ && at_quote() ? quoted() : unquoted(true));
      if (!result.parts.back().is_constant() || !take_spaced(":")) expected("a plain key and ':'");
      skip_spaces();
      result.parts.push_back(element());
    } while (take_spaced(","));
    if (!take_spaced("}")) expected_separator("}");
    return std::move(result).folded();
  }

  Expression unquoted(bool is_key) {
    const std::size_t start = position_;
    Expression result{Kind::text};
    std::string literal;
    for (;;) {
      if (rest().starts_with("${")) {
        result.append(Expression::constant(std::exchange(literal, {})));
        result.append(interpolation());
      } else if (!take_unquoted(literal, !is_key)) {
        break;
      }
    }
    if (position_ == start) at_end() ? expected("a value") : expected_separator("");
    if (result.parts.empty()) return Expression::constant(argument_scalar(literal));
    result.append(Expression::constant(literal));
    return unwrapped(std::move(result));
  }

  bool quoted_keys_ = false;
};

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

Expression parse_interpolation(std::string_view text, const Origin& place) {
  return InterpolationParser(text, place).whole_text();
}

Expression parse_resolver_argument(std::string_view text, const Origin& place) {
  return InterpolationParser(text, place).whole_argument();
}

void check_interpolations(const Value& tree) {
  for_each_interpolation(
      tree, [](const Value& value) { parse_interpolation(value.as_string(), value.place()); });
}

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

Value map_members(Value value, const std::function<Value(const Value&)>& change) {
  if (value.is_list()) {
    for (Value& item : value.edit_list()) item = change(item);
  } else if (value.is_map()) {
    for (auto& entry : value.edit_map()) entry.second = change(entry.second);
  }
  return value;
}

Value map_interpolations(const Value& tree, const std::function<Value(const Value&)>& change) {
  if (tree.is_interpolation()) return change(tree);
  return map_members(tree, [&](const Value& member) { return map_interpolations(member, change); });
}

Value frozen_value(const Expression& expression) { return expression_value(expression, true); }
Value displayed_value(const Expression& expression) { return expression_value(expression, false); }

std::string escape_interpolations(std::string_view text) {
  return escape_literal(text, '\0', false);
}

}  // namespace xrun::config
