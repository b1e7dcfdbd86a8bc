#pragma once

#include <string>

#include "xrun/config/value.hpp"

namespace xrun::config {

// How NaN and the infinities are written: as strings, or bare as Python does.
enum class NonFinite { quoted, bare };

// One line of JSON that keeps key order, big integers, and 1 apart from 1.0.
std::string to_json(const Value& value, NonFinite non_finite = NonFinite::quoted);

}  // namespace xrun::config
