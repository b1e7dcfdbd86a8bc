// The parser of `${eval:...}`.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "config/arithmetic.hpp"
#include "config/cursor.hpp"
#include "config/scalars.hpp"
#include "xrun/error.hpp"

namespace xrun::config {
namespace {

// Returns the items that Python's `for` would visit.
Value::List iterate(const Value& value) {
  if (value.is_list()) return value.as_list();
  Value::List items;
  if (value.is_map()) {
    for (const auto& entry : value.as_map()) items.push_back(entry.first);
    return items;
  }
  if (!value.is_string()) throw UsageError(fmt::format("{} has no items.", value.describe()));
  const std::string& text = value.as_string();
  for (std::size_t end = 0; end < text.size();) {
    const std::size_t start = end;
    next_code_point(text, end);
    items.emplace_back(text.substr(start, end - start));
  }
  return items;
}

Value subscript(const Value& container, const Value& index) {
  if (container.is_map()) {
    for (const auto& [key, item] : container.as_map()) {
      if (loosely_equal(key, index)) return item;
    }
  } else if (index.is_int() || index.is_bool()) {
    const Value::List items = iterate(container);
    const std::int64_t given = to_integer(index).as_int();
    const std::int64_t at = given < 0 ? given + std::ssize(items) : given;
    if (at >= 0 && at < std::ssize(items)) return items[static_cast<std::size_t>(at)];
  }
  throw UsageError(
      fmt::format("{} has no item {}.", container.describe(), abbreviate(index.repr())));
}

Value negate(const Value& number) {
  return number.is_real() ? -number.as_double() : apply_operator("-", 0, number);
}

bool holds(std::string_view relation, const Value& left, const Value& right) {
  if (relation == "==" || relation == "!=") return loosely_equal(left, right) == (relation == "==");
  if (relation == "is") return left == right && !left.is_container();
  if (relation == "in") {
    if (right.is_string()) return contains(right.as_string(), left.as_string());
    return std::ranges::any_of(iterate(right),
                               [&](const Value& item) { return loosely_equal(item, left); });
  }
  const auto order = compare_values(left, right);
  return (relation.front() == '<' ? order < 0 : order > 0) || (relation.size() == 2 && order == 0);
}

Value call_builtin(std::string_view name, const Value::List& arguments) {
  if ((name == "min" || name == "max") && !arguments.empty()) {
    const Value::List items = arguments.size() == 1 ? iterate(arguments[0]) : arguments;
    if (items.empty()) throw UsageError(fmt::format("{}() got no items.", name));
    Value best = items.front();
    for (std::size_t i = 1; i < items.size(); ++i) {
      if (holds(name == "min" ? "<" : ">", items[i], best)) best = items[i];
    }
    return best;
  }
  if (name == "round" && arguments.size() == 2) return round_number(arguments[0], arguments[1]);
  if (arguments.size() != 1) {
    throw UsageError(fmt::format("{}() cannot take {} arguments.", name, arguments.size()));
  }
  const Value& only = arguments[0];
  if (name == "int") return to_integer(only);
  if (name == "float") return to_real(only);
  if (name == "round") return round_number(only, {});
  if (name == "len") return static_cast<std::int64_t>(iterate(only).size());
  if (only.is_real()) return std::fabs(only.as_double());
  return holds("<", only, 0) ? negate(only) : to_integer(only);
}

// Evaluates as it parses. A branch that Python would not run is parsed with `live_` off.
class PythonEvaluator : Cursor {
 public:
  explicit PythonEvaluator(std::string_view text) : Cursor(text, {}) {}

  Value whole() {
    Value result = conditional();
    if (skip_blanks(); !at_end()) expected("an operator");
    if (!error_.empty()) throw UsageError(error_);
    return result;
  }

 private:
  [[noreturn]] void expected(std::string_view what) const {
    fail(fmt::format("eval expected {}, but found {}.", what, found()));
  }

  void skip_blanks() {
    take_while([](char c) { return is_space(c) || c == '\n'; });
  }

  // Takes a whole token: not the `<` of `<<`, nor the `in` of `int`.
  bool token(std::string_view word) {
    skip_blanks();
    const char next = peek(word.size());
    const bool doubled = word.size() == 1 && is_one_of(next, "*/<>") && next == word[0];
    return !doubled && !(is_letter(word[0]) && is_word_char(next)) && take(word);
  }

  void require(std::string_view word) {
    if (!token(word)) expected(fmt::format("'{}'", word));
  }

  // An error waits in `error_`, since `1 / n if n else 0` shows only later that it does not count.
  template <class Operation>
  Value compute(Operation operation) {
    if (!live_ || !error_.empty()) return {};
    try {
      Value result = operation();
      budget_.spend(result, {});
      return result;
    } catch (const UsageError& error) {
      error_ = error.what();
      return {};
    }
  }

  template <class Parse>
  Value only_if(bool wanted, Parse parse) {
    const bool outer = std::exchange(live_, live_ && wanted);
    Value result = parse();
    live_ = outer;
    return result;
  }

  Value conditional() {
    const Nesting nesting = nest();
    const std::string earlier = error_;
    Value first = disjunction();
    if (!token("if")) return first;
    const std::string of_first = std::exchange(error_, earlier);
    const bool chosen = is_truthy(disjunction());
    if (chosen && error_.empty()) error_ = of_first;
    require("else");
    Value second = only_if(!chosen, [&] { return conditional(); });
    return chosen ? first : second;
  }

  Value disjunction() { return short_circuit("or", &PythonEvaluator::conjunction); }
  Value conjunction() { return short_circuit("and", &PythonEvaluator::negation); }

  Value short_circuit(std::string_view word, Value (PythonEvaluator::*operand)()) {
    Value result = (this->*operand)();
    while (token(word)) {
      const bool goes_on = is_truthy(result) == (word == "and");
      Value next = only_if(goes_on, [&] { return (this->*operand)(); });
      if (goes_on) result = std::move(next);
    }
    return result;
  }

  Value negation() {
    if (!token("not")) return comparison();
    const Nesting nesting = nest();
    return !is_truthy(negation());
  }

  Value comparison() {
    static constexpr auto relations =
        std::to_array<std::string_view>({"==", "!=", "<=", ">=", "<", ">", "in", "is"});
    Value left = binary(0);
    for (bool first = true, all = true;; first = false) {
      bool negated = token("not");
      const auto* relation =
          std::ranges::find_if(relations, [&](auto word) { return token(word); });
      if (negated && (relation == relations.end() || *relation != "in")) expected("'in'");
      if (relation == relations.end()) return first ? left : all;
      negated = negated || (*relation == "is" && token("not"));
      Value right = only_if(all, [&] { return binary(0); });
      all = all && is_truthy(compute([&] { return holds(*relation, left, right) != negated; }));
      left = std::move(right);
    }
  }

  Value binary(std::size_t precedence) {
    static const std::vector<std::vector<std::string_view>> by_precedence = {
        {"|"}, {"^"}, {"&"}, {"<<", ">>"}, {"+", "-"}, {"*", "//", "/", "%"}};
    if (precedence == by_precedence.size()) return unary();
    const auto& operators = by_precedence[precedence];
    Value left = binary(precedence + 1);
    for (;;) {
      const auto next = std::ranges::find_if(operators, [&](auto word) { return token(word); });
      if (next == operators.end()) return left;
      const Value right = binary(precedence + 1);
      left = compute([&] { return apply_operator(*next, left, right); });
    }
  }

  Value unary() {
    const Nesting nesting = nest();
    if (skip_blanks(); is_one_of(peek(), "+-~")) {
      const char sign = text_[position_++];
      const Value operand = unary();
      return compute([&] {
        if (sign == '~') return apply_operator("^", operand, -1);
        return sign == '-' ? negate(operand) : negate(negate(operand));
      });
    }
    Value base = atom();
    while (token("[")) {
      const Value index = conditional();
      require("]");
      base = compute([&] { return subscript(base, index); });
    }
    if (!token("**")) return base;
    const Value exponent = unary();
    return compute([&] { return apply_operator("**", base, exponent); });
  }

  Value::List items(std::string_view closing) {
    Value::List list;
    while (!token(closing)) {
      list.push_back(conditional());
      if (closing == "}") {
        require(":");
        list.push_back(conditional());
      }
      if (token(",")) continue;
      require(closing);
      break;
    }
    return list;
  }

  Value atom() {
    if (is_digit(peek()) || (peek() == '.' && is_digit(peek(1)))) return number();
    if (is_one_of(peek(), "'\"")) return string();
    if (take("[")) return Value(items("]"));
    if (take("{")) {
      const Value::List flat = items("}");
      Value map{Value::Map{}};
      for (std::size_t i = 0; i < flat.size(); i += 2) map.put(flat[i], flat[i + 1]);
      return map;
    }
    if (take("(")) {
      Value::List tuple = items(")");
      const bool comma = trim(text_.substr(0, position_ - 1)).ends_with(',');
      return tuple.size() == 1 && !comma ? tuple[0] : Value(std::move(tuple));
    }
    const std::string_view name = take_while(is_word_char);
    if (name.empty()) expected("a value");
    if (name == "True" || name == "False") return name == "True";
    if (name == "None") return {};
    static constexpr auto functions =
        std::to_array<std::string_view>({"min", "max", "int", "float", "round", "abs", "len"});
    if (std::ranges::find(functions, name) == functions.end()) {
      position_ -= name.size();
      fail(fmt::format("eval does not know the name '{}'. It can call {}; a string needs quotes.",
                       abbreviate(name), fmt::join(functions, ", ")));
    }
    require("(");
    const Value::List arguments = items(")");
    return compute([&] { return call_builtin(name, arguments); });
  }

  Value number() {
    const std::size_t start = position_;
    const auto radix = std::string_view("xob").find(static_cast<char>(peek(1) | 0x20));
    std::optional<Value> value;
    if (peek() == '0' && radix != std::string_view::npos) {
      value = integer_in_base(take_while(is_word_char).substr(2), std::array{16, 8, 2}.at(radix));
    } else {
      const auto take_digits = [&] { take_while([](char c) { return is_digit(c) || c == '_'; }); };
      take_digits();
      const std::size_t whole_end = position_;
      if (take(".")) take_digits();
      if (is_one_of(peek(), "eE") && (is_digit(peek(1)) || is_one_of(peek(1), "+-"))) {
        position_ += 2;
        take_digits();
      }
      const std::string_view text = text_.substr(start, position_ - start);
      if (position_ > whole_end) {
        value = python_real(text);
      } else if (text[0] != '0' || text.find_first_not_of("0_") == std::string_view::npos) {
        value = python_int(text);
      }
    }
    if (value) return *value;
    position_ = start;
    fail("this is not a number that Python reads.");
  }

  Value string() {
    const char quote = text_[position_++];
    std::string text;
    while (!take({&quote, 1})) {
      if (at_end()) expected("a closing quote");
      if (take("\\")) {
        append_escape(text);
      } else {
        text += text_[position_++];
      }
    }
    return text;
  }

  void append_escape(std::string& text) {
    constexpr std::string_view names = "\\'\"abfnrtv0";
    constexpr std::string_view meanings{"\\'\"\a\b\f\n\r\t\v\0", names.size()};
    if (is_one_of(peek(), names)) {
      text += meanings[names.find(text_[position_++])];
    } else if (is_one_of(peek(), "xuU")) {
      const std::size_t digits = peek() == 'x' ? 2 : peek() == 'u' ? 4 : 8;
      const auto code = integer_in_base(rest().substr(1, digits), 16);
      if (rest().size() <= digits || !code || code->as_int() > 0x10FFFF)
        expected("a character's code");
      append_utf8(text, static_cast<char32_t>(code->as_int()));
      position_ += 1 + digits;
    } else {
      text += '\\';
    }
  }

  bool live_ = true;
  std::string error_;
  SizeBudget budget_;
};

}  // namespace

Value evaluate_python(std::string_view expression) { return PythonEvaluator(expression).whole(); }

}  // namespace xrun::config
