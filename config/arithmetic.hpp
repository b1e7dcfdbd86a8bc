#pragma once

#include <compare>
#include <cstddef>
#include <string_view>

#include "xrun/config/value.hpp"

namespace xrun::config {

// Python's operations on values, with integers of any size. Each throws a UsageError where Python
// raises.

// `name` is one of + - * / // % ** << >> & | ^
Value apply_operator(std::string_view name, const Value& left, const Value& right);
std::partial_ordering compare_values(const Value& left, const Value& right);
Value to_integer(const Value& value);
Value to_real(const Value& value);
// `digits` may be null.
Value round_number(const Value& number, const Value& digits);

// The first `limit` values of Hydra's range(), whose floats add up in 28-digit decimal.
Value::List range_values(const Value& start, const Value& stop, const Value& step,
                         std::size_t limit);

// The value of a Python expression made of literals, operators, indexing, and the functions min,
// max, int, float, round, abs and len. It can reach nothing else. Throws a UsageError.
Value evaluate_python(std::string_view expression);

}  // namespace xrun::config
