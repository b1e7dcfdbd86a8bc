#pragma once

#include <optional>
#include <string_view>

#include "xrun/config/value.hpp"

namespace xrun::config {

// The value of unquoted text in a file: YAML 1.1, with OmegaConf's floats and without dates.
Value yaml_scalar(std::string_view text);
// The value of unquoted text in an override or in a resolver's argument.
Value argument_scalar(std::string_view text);

// What Python's int() and float() make of a string, if anything.
std::optional<Value> python_int(std::string_view text);
std::optional<double> python_real(std::string_view text);
// Reads digits and underscores in a base up to 16.
std::optional<Value> integer_in_base(std::string_view digits, int base, bool negative = false);
// Drops the fraction of a finite number.
Value truncate_to_integer(double number);

// Python's ==, for which 1, 1.0 and True are equal and key order does not count.
bool loosely_equal(const Value& a, const Value& b);
// Python's bool().
bool is_truthy(const Value& value);

}  // namespace xrun::config
