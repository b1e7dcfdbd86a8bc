#include "config/scalars.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "base/text.hpp"
#include "config/limits.hpp"

namespace xrun::config {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// Takes the parts of a number from the front of a text.
struct NumberText {
  std::string_view rest;

  bool take(std::string_view any_of) {
    if (rest.empty() || !is_one_of(rest.front(), any_of)) return false;
    rest.remove_prefix(1);
    return true;
  }
  bool take_minus() { return !take("+") && take("-"); }
  // Takes 1_000 whole, but stops at the underscores of 1__000 and 1000_.
  bool take_digits() {
    if (!take("0123456789")) return false;
    while (take("0123456789") || (rest.size() > 1 && is_digit(rest[1]) && take("_"))) {
    }
    return true;
  }
  void skip_digits_and_underscores() {
    while (take("0123456789_")) {
    }
  }
  bool is_exponent(bool needs_sign) const {
    NumberText copy{rest};
    if (!copy.take("eE") || (!copy.take("+-") && needs_sign)) return false;
    return !copy.rest.empty() && std::ranges::all_of(copy.rest, is_digit);
  }
};

double to_double(std::string_view text) {
  return std::strtod(replace_all(text, "_", "").c_str(), nullptr);
}

// Computes `number * factor + addend` on decimal digits that are stored in reverse.
void multiply_add(std::string& reversed, int factor, int addend) {
  for (char& digit : reversed) {
    addend += (digit - '0') * factor;
    digit = static_cast<char>('0' + addend % 10);
    addend /= 10;
  }
  for (; addend > 0; addend /= 10) reversed += static_cast<char>('0' + addend % 10);
}

Value from_reversed(const std::string& reversed, bool negative) {
  return Value::integer((negative ? "-" : "") + std::string(reversed.rbegin(), reversed.rend()));
}

// Reads a number in base 60, such as 12:00:00 or 1:30.5.
std::optional<Value> yaml_sexagesimal(std::string_view text, bool negative) {
  const auto point = text.find('.');
  NumberText fraction{point == std::string_view::npos ? "" : text.substr(point + 1)};
  fraction.skip_digits_and_underscores();
  auto parts = split(text.substr(0, point), ':');
  if (!fraction.rest.empty() || parts.size() < 2 || text.size() > max_integer_digits) return {};
  std::string reversed(parts[0].rbegin(), parts[0].rend());
  std::erase(reversed, '_');
  for (std::size_t i = 1; i < parts.size(); ++i) {
    const auto part = parse_index(parts[i]);
    if (!part || *part > 59 || parts[i].size() > 2) return {};
    multiply_add(reversed, 60, static_cast<int>(*part));
  }
  if (point == std::string_view::npos) {
    return text[0] == '0' ? std::nullopt : std::optional(from_reversed(reversed, negative));
  }
  double sum = 0;
  double unit = 1;
  parts.back() += text.substr(point);
  for (auto part = parts.rbegin(); part != parts.rend(); ++part, unit *= 60) {
    sum += to_double(*part) * unit;
  }
  return negative ? -sum : sum;
}

std::optional<Value> yaml_number(std::string_view text) {
  NumberText number{text};
  const bool negative = number.take_minus();
  const std::string_view body = number.rest;
  const bool has_sign = body.size() < text.size();
  if (body == ".inf" || body == ".Inf" || body == ".INF") return negative ? -infinity : infinity;
  if (text == ".nan" || text == ".NaN" || text == ".NAN") return not_a_number;
  if (body.starts_with("0x")) return integer_in_base(body.substr(2), 16, negative);
  if (body.starts_with("0b")) return integer_in_base(body.substr(2), 2, negative);

  const bool has_whole_part = number.take_digits();
  const bool tidy = !number.rest.starts_with('_');
  if (has_whole_part) {
    number.skip_digits_and_underscores();
    if (number.rest.empty()) return integer_in_base(body, body[0] == '0' ? 8 : 10, negative);
    if (number.rest.starts_with(':')) return yaml_sexagesimal(body, negative);
    if (tidy && number.is_exponent(false)) return to_double(text);
  }
  if (!number.take(".") || (!has_whole_part && (has_sign || !number.take_digits()))) return {};
  number.skip_digits_and_underscores();
  if (number.rest.empty() || number.is_exponent(!tidy || !has_whole_part)) return to_double(text);
  return {};
}

// The words of YAML come in three spellings: yes, Yes and YES.
bool is_yaml_word(std::string_view text, std::initializer_list<std::string_view> words) {
  if (text.size() > 5 || std::ranges::find(words, lower_case(text)) == words.end()) return false;
  const auto is_upper = [](char c) { return c < 'a'; };
  return std::ranges::all_of(text, is_upper) || std::ranges::none_of(text.substr(1), is_upper);
}

}  // namespace

Value yaml_scalar(std::string_view text) {
  if (text.empty() || text == "~" || is_yaml_word(text, {"null"})) return {};
  if (is_yaml_word(text, {"true", "yes", "on"})) return true;
  if (is_yaml_word(text, {"false", "no", "off"})) return false;
  if (auto number = yaml_number(text)) return *number;
  return std::string(text);
}

Value argument_scalar(std::string_view text) {
  const std::string lower = lower_case(text);
  if (lower == "null") return {};
  if (lower == "true" || lower == "false") return lower == "true";
  NumberText number{lower};
  number.take("+-");
  const std::string_view body = number.rest;
  // The grammar has no leading zeros, and no "infinity".
  const bool padded = body.size() > 1 && body[0] == '0' && (is_digit(body[1]) || body[1] == '_');
  if (!padded && body != "infinity" && trim(text) == text) {
    if (auto integer = python_int(text)) return *integer;
    if (std::ranges::all_of(body, is_digit)) return std::string(text);
    if (const auto real = python_real(text)) return *real;
  }
  return std::string(text);
}

std::optional<Value> python_int(std::string_view text) {
  NumberText number{trim(text)};
  const bool negative = number.take_minus();
  const std::string_view digits = number.rest;
  if (!number.take_digits() || !number.rest.empty()) return {};
  return integer_in_base(digits, 10, negative);
}

std::optional<double> python_real(std::string_view text) {
  const std::string lower = lower_case(trim(text));
  NumberText number{lower};
  const bool negative = number.take_minus();
  if (number.rest == "inf" || number.rest == "infinity") return negative ? -infinity : infinity;
  if (number.rest == "nan") return not_a_number;
  const bool whole = number.take_digits();
  const bool fraction = number.take(".") && number.take_digits();
  if (!whole && !fraction) return {};
  if (number.take("e")) {
    number.take("+-");
    if (!number.take_digits()) return {};
  }
  return number.rest.empty() ? std::optional(to_double(lower)) : std::nullopt;
}

std::optional<Value> integer_in_base(std::string_view digits, int base, bool negative) {
  const std::string plain = lower_case(replace_all(digits, "_", ""));
  if (plain.empty() || plain.size() > max_integer_digits) return {};
  const auto alphabet = std::string_view("0123456789abcdef").substr(0, static_cast<size_t>(base));
  if (plain.find_first_not_of(alphabet) != std::string::npos) return {};
  if (base == 10) return Value::integer(negative ? "-" + plain : plain);
  std::string reversed;
  for (const char digit : plain)
    multiply_add(reversed, base, static_cast<int>(alphabet.find(digit)));
  return from_reversed(reversed, negative);
}

Value truncate_to_integer(double number) {
  return Value::integer(fmt::format("{:.0f}", std::trunc(number)));
}

bool loosely_equal(const Value& a, const Value& b) {
  if (a.is_bool()) return loosely_equal(b, a.as_bool() ? 1 : 0);
  if (b.is_bool() || (a.is_int() && b.is_real())) return loosely_equal(b, a);
  if (a.is_real() && b.is_int()) {
    const double real = a.as_double();
    return std::isfinite(real) && real == std::trunc(real) && truncate_to_integer(real) == b;
  }
  if (a.is_real() && b.is_real()) return a.as_double() == b.as_double();
  if (a.is_list() && b.is_list())
    return std::ranges::equal(a.as_list(), b.as_list(), loosely_equal);
  if (!a.is_map() || !b.is_map()) return a == b;
  return a.as_map().size() == b.as_map().size() &&
         std::ranges::all_of(a.as_map(), [&](const auto& entry) {
           const Value* other = b.child(entry.first.text());
           return other && loosely_equal(entry.second, *other);
         });
}

bool is_truthy(const Value& value) {
  if (value.is_bool()) return value.as_bool();
  if (value.is_number()) return value.as_double() != 0;
  if (value.is_string()) return !value.as_string().empty();
  if (value.is_list()) return !value.as_list().empty();
  return value.is_map() && !value.as_map().empty();
}

}  // namespace xrun::config
