#include "xrun/config/json.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/text.hpp"

namespace xrun::config {
namespace {

void write_json_string(std::string& out, std::string_view text) {
  out += '"';
  for (std::size_t at = 0; at < text.size();) {
    const char32_t code = next_code_point(text, at);
    if (code == '\n') {
      out += "\\n";
    } else if (code < ' ') {
      out += fmt::format("\\u{:04x}", static_cast<unsigned>(code));
    } else {
      if (code == '"' || code == '\\') out += '\\';
      append_utf8(out, is_surrogate(code) ? 0xFFFD : code);
    }
  }
  out += '"';
}

bool is_non_finite(const Value& value) {
  return value.is_real() && !std::isfinite(value.as_double());
}

// Returns a scalar's text without quotes.
std::string json_word(const Value& value) {
  if (value.is_null() || value.is_bool()) return value.describe();
  if (!is_non_finite(value)) return value.text();
  return std::isnan(value.as_double()) ? "NaN" : value.as_double() > 0 ? "Infinity" : "-Infinity";
}

void write_json(std::string& out, const Value& value, NonFinite non_finite) {
  const char* separator = "";
  if (value.is_list()) {
    out += '[';
    for (const Value& item : value.as_list()) {
      write_json(out += std::exchange(separator, ", "), item, non_finite);
    }
    out += ']';
  } else if (value.is_map()) {
    out += '{';
    for (const auto& [key, item] : value.as_map()) {
      write_json_string(out += std::exchange(separator, ", "), json_word(key));
      write_json(out += ": ", item, non_finite);
    }
    out += '}';
  } else if (value.is_string() || (is_non_finite(value) && non_finite == NonFinite::quoted)) {
    write_json_string(out, json_word(value));
  } else {
    out += json_word(value);
  }
}

}  // namespace

std::string to_json(const Value& value, NonFinite non_finite) {
  std::string out;
  write_json(out, value, non_finite);
  return out;
}

}  // namespace xrun::config
