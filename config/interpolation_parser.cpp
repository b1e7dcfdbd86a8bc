#include <fmt/format.h>

#include <utility>

#include "config/cursor.hpp"
#include "config/interpolation.hpp"
#include "config/scalars.hpp"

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

}  // namespace xrun::config
