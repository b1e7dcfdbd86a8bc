#include "config/arithmetic.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/multiprecision/cpp_int.hpp>
#include <cmath>
#include <cstdlib>

#include "base/text.hpp"
#include "config/limits.hpp"
#include "config/scalars.hpp"
#include "xrun/error.hpp"

namespace xrun::config {
namespace {

using Integer = boost::multiprecision::number<boost::multiprecision::cpp_int_backend<>,
                                              boost::multiprecision::et_off>;

constexpr unsigned max_integer_bits = max_integer_digits * 10 / 3;

bool is_whole(const Value& value) { return value.is_int() || value.is_bool(); }
bool is_numeric(const Value& value) { return value.is_number() || value.is_bool(); }

Integer exact(const Value& whole) {
  if (whole.is_bool()) return whole.as_bool() ? 1 : 0;
  return whole.is_big_int() ? Integer(whole.text()) : Integer(whole.as_int());
}

std::size_t bit_length(const Integer& number) { return number == 0 ? 0 : msb(abs(number)) + 1; }

[[noreturn]] void fail_too_large() { throw UsageError("the result is too large."); }

Value from_exact(const Integer& number) {
  if (bit_length(number) > max_integer_bits) fail_too_large();
  return Value::integer(number.str());
}

double checked_real(const Value& number) {
  const double real = number.is_bool() ? number.as_bool() : number.as_double();
  if (!number.is_real() && std::isinf(real)) fail_too_large();
  return real;
}

Integer power_of_ten(std::size_t exponent) {
  return pow(Integer(10), static_cast<unsigned>(exponent));
}

// A finite number, exactly: digits / 10^scale.
struct Decimal {
  explicit Decimal(const Value& number) {
    if (is_whole(number)) {
      digits = exact(number);
      return;
    }
    std::string text = fmt::format("{:.1074f}", number.as_double());
    text.erase(text.find_last_not_of('0') + 1);
    scale = text.size() - text.find('.') - 1;
    digits = exact(Value::integer(text.erase(text.find('.'), 1)));
  }
  Integer at_scale(std::size_t larger) const { return digits * power_of_ten(larger - scale); }

  Integer digits;
  std::size_t scale = 0;
};

double nearest_real(const Integer& digits, std::size_t scale) {
  return std::strtod(fmt::format("{}e-{}", digits.str(), scale).c_str(), nullptr);
}

// The nearest number that ends in `zeros` zeros. A tie goes to the even one.
Integer round_half_even(const Integer& number, std::size_t zeros) {
  const Integer unit = power_of_ten(zeros);
  Integer count = abs(number) / unit;
  const Integer twice_rest = abs(number) % unit * 2;
  if (twice_rest > unit || (twice_rest == unit && count % 2 == 1)) ++count;
  return count * unit * number.sign();
}

Integer floor_divide(const Integer& a, const Integer& b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

Value true_divide(const Integer& a, const Integer& b) {
  if (std::max(bit_length(a), bit_length(b)) <= 53)
    return a.convert_to<double>() / b.convert_to<double>();
  // This scale holds every tie between two doubles. One more digit marks a remainder.
  constexpr std::size_t scale = 1100;
  const Integer scaled = abs(a) * power_of_ten(scale);
  const double size = nearest_real(scaled / abs(b) * 10 + (scaled % b != 0 ? 1 : 0), scale + 1);
  if (std::isinf(size)) fail_too_large();
  return (a < 0) != (b < 0) ? -size : size;
}

Value whole_operation(std::string_view name, const Integer& a, const Integer& b) {
  if (name == "+") return from_exact(a + b);
  if (name == "-") return from_exact(a - b);
  if (name == "*") return from_exact(a * b);
  if (name == "/") return true_divide(a, b);
  if (name == "//") return from_exact(floor_divide(a, b));
  if (name == "%") return from_exact(a - floor_divide(a, b) * b);
  if (name == "&") return from_exact(a & b);
  if (name == "|") return from_exact(a | b);
  if (name == "^") return from_exact(a ^ b);
  if (b < 0) throw UsageError("a shift cannot be negative.");
  // Past this bound only the parity of the count can matter.
  const auto count =
      (b > 2 * max_integer_bits ? 2 * max_integer_bits + b % 2 : b).convert_to<unsigned>();
  if (name == "<<") return from_exact(a << count);
  if (name == ">>") return from_exact(floor_divide(a, Integer(1) << count));
  if (abs(a) > 1 && (bit_length(a) - 1) * count > max_integer_bits) fail_too_large();
  return from_exact(pow(a, count));
}

double real_operation(std::string_view name, double a, double b) {
  if (name == "+") return a + b;
  if (name == "-") return a - b;
  if (name == "*") return a * b;
  if (name == "/") return a / b;
  if (name == "**") {
    const double power = std::pow(a, b);
    if (std::isfinite(power) || !std::isfinite(a) || !std::isfinite(b)) return power;
    throw UsageError("this power is no real number that a float can hold.");
  }
  const double rest = std::fmod(a, b);
  const bool wraps = rest != 0 && (rest < 0) != (b < 0);
  if (name == "%") return rest == 0 ? std::copysign(0.0, b) : rest + (wraps ? b : 0);
  const double quotient = (a - rest) / b - (wraps ? 1 : 0);
  if (quotient == 0) return std::copysign(0.0, a / b);
  return std::floor(quotient) + (quotient - std::floor(quotient) > 0.5 ? 1 : 0);
}

Value concatenate(const Value& left, const Value& right) {
  if (left.is_string()) return left.as_string() + right.as_string();
  Value::List items = left.as_list();
  items.insert(items.end(), right.as_list().begin(), right.as_list().end());
  return Value(std::move(items));
}

Value repeat(const Value& sequence, const Integer& times) {
  const std::size_t size =
      sequence.is_list() ? sequence.as_list().size() : sequence.as_string().size();
  if (times * size > max_values) fail_too_large();
  Value result = sequence.is_list() ? Value(Value::List{}) : Value("");
  if (size == 0 || times <= 0) return result;
  result = repeat(sequence, times / 2);
  result = concatenate(result, result);
  return times % 2 == 0 ? result : concatenate(result, sequence);
}

}  // namespace

Value apply_operator(std::string_view name, const Value& left, const Value& right) {
  const bool bitwise = name.find_first_of("&|^<>") != std::string_view::npos;
  if (is_numeric(left) && is_numeric(right)) {
    if (is_one_of(name.front(), "/%") && !is_truthy(right)) throw UsageError("division by zero.");
    if (is_whole(left) && is_whole(right) && (name != "**" || exact(right) >= 0)) {
      const Value result = whole_operation(name, exact(left), exact(right));
      return bitwise && name.size() == 1 && left.is_bool() && right.is_bool() ? is_truthy(result)
                                                                              : result;
    }
    if (!bitwise) return real_operation(name, checked_real(left), checked_real(right));
  }
  const auto is_sequence = [](const Value& value) { return value.is_string() || value.is_list(); };
  if (name == "+" && is_sequence(left) && left.kind() == right.kind())
    return concatenate(left, right);
  if (name == "*" && is_sequence(left) && is_whole(right)) return repeat(left, exact(right));
  if (name == "*" && is_whole(left) && is_sequence(right)) return repeat(right, exact(left));
  throw UsageError(
      fmt::format("'{}' cannot take {} and {}.", name, left.describe(), right.describe()));
}

std::partial_ordering compare_values(const Value& left, const Value& right) {
  if (is_numeric(left) && is_numeric(right)) {
    const auto is_finite = [](const Value& v) {
      return is_whole(v) || std::isfinite(v.as_double());
    };
    if ((left.is_real() && right.is_real()) || !is_finite(left) || !is_finite(right)) {
      return (left.is_real() ? left.as_double() : 0) <=> (right.is_real() ? right.as_double() : 0);
    }
    const Decimal a(left);
    const Decimal b(right);
    const std::size_t scale = std::max(a.scale, b.scale);
    return a.at_scale(scale).compare(b.at_scale(scale)) <=> 0;
  }
  if (left.is_string() && right.is_string()) return left.as_string() <=> right.as_string();
  if (!left.is_list() || !right.is_list()) {
    throw UsageError(fmt::format("{} and {} have no order.", left.describe(), right.describe()));
  }
  const auto [a, b] = std::ranges::mismatch(left.as_list(), right.as_list(), loosely_equal);
  if (a != left.as_list().end() && b != right.as_list().end()) return compare_values(*a, *b);
  return left.as_list().size() <=> right.as_list().size();
}

Value to_integer(const Value& value) {
  if (is_whole(value)) return from_exact(exact(value));
  if (value.is_real() && std::isfinite(value.as_double()))
    return truncate_to_integer(value.as_double());
  if (auto parsed = value.is_string() ? python_int(value.as_string()) : std::nullopt)
    return *parsed;
  throw UsageError(fmt::format("{} cannot be made an integer.", value.describe()));
}

Value to_real(const Value& value) {
  if (is_numeric(value)) return checked_real(value);
  if (auto parsed = value.is_string() ? python_real(value.as_string()) : std::nullopt)
    return *parsed;
  throw UsageError(fmt::format("{} cannot be made a float.", value.describe()));
}

Value round_number(const Value& number, const Value& digits) {
  if (!is_numeric(number) || !(digits.is_null() || is_whole(digits))) {
    throw UsageError("round() takes a number, and a whole number of digits.");
  }
  if (digits.is_null())
    return to_integer(number.is_real() ? std::nearbyint(number.as_double()) : number);
  if (number.is_real() && !std::isfinite(number.as_double())) return number;
  const Decimal decimal(number);
  const auto zeros = std::clamp<Integer>(decimal.scale - exact(digits), 0, 2 * max_integer_digits);
  const Integer rounded = round_half_even(decimal.digits, zeros.convert_to<std::size_t>());
  if (!number.is_real()) return from_exact(rounded);
  return std::copysign(nearest_real(rounded, decimal.scale), number.as_double());
}

Value::List range_values(const Value& start, const Value& stop, const Value& step,
                         std::size_t limit) {
  constexpr std::size_t precision = 28;
  const bool whole = start.is_int() && stop.is_int() && step.is_int();
  const Decimal first(start);
  const Decimal last(stop);
  const Decimal stride(step);
  const std::size_t scale = std::max({first.scale, last.scale, stride.scale});
  const Integer end = last.at_scale(scale);
  const Integer increment = stride.at_scale(scale);
  Value::List values;
  for (Integer next = first.at_scale(scale);
       values.size() < limit && (increment > 0 ? next < end : next > end);) {
    values.push_back(whole ? from_exact(next) : nearest_real(next, scale));
    next += increment;
    if (!whole)
      next = round_half_even(next, std::max(abs(next).str().size(), precision) - precision);
  }
  return values;
}

}  // namespace xrun::config
