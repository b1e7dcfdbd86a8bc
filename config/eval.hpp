#pragma once

#include <string_view>

#include "xrun/config/value.hpp"

namespace xrun::config {

// The value of a Python expression made of literals, operators, indexing, and the functions min,
// max, int, float, round, abs and len. It can reach nothing else. Throws a UsageError.
Value evaluate_python(std::string_view expression);

}  // namespace xrun::config
