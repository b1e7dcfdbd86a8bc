// Writes values as JSON and as YAML.

#include <fmt/format.h>

#include <cmath>

#include "base/text.hpp"
#include "config/scalars.hpp"
#include "config/yaml_source.hpp"
#include "xrun/config/json.hpp"
#include "xrun/config/yaml.hpp"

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

// YAML 1.1 has three line breaks beside LF, and a reader may drop a BOM.
bool needs_escape(char32_t code) {
  return code < ' ' || !is_printable(code) || code == 0x85 || code == 0x2028 || code == 0x2029 ||
         code == 0xFEFF;
}

// This includes text that only other YAML readers take for a number, a date or a boolean.
bool reads_as_another_type(std::string_view text) {
  const bool date = text.size() >= 8 && parse_index(text.substr(0, 4)) && text[4] == '-';
  const bool radix = text.size() > 2 && text.find_first_not_of("+-0xob_") == std::string_view::npos;
  return date || radix || (text.size() == 1 && is_one_of(text[0], "yYnN=")) || text == "<<" ||
         python_real(text) || !yaml_scalar(text).is_string();
}

bool can_be_plain(std::string_view text) {
  if (text.empty() || is_one_of(text.front(), " ,[]{}#&*!|>'\"%@`")) return false;
  if (is_one_of(text.front(), "-?:") && (text.size() == 1 || text[1] == ' ')) return false;
  if (text.starts_with("---") || text.starts_with("...") || is_one_of(text.back(), " :"))
    return false;
  return !contains(text, ": ") && !contains(text, " #") && !reads_as_another_type(text);
}

std::string yaml_string(std::string_view text) {
  std::string escaped;
  bool needed = false;
  for (std::size_t at = 0; at < text.size();) {
    const char32_t code = next_code_point(text, at);
    if (needs_escape(code)) {
      needed = true;
      escaped += code == '\n'   ? "\\n"
                 : code == '\t' ? "\\t"
                                : fmt::format("\\u{:04X}", static_cast<unsigned>(code));
    } else {
      if (code == '"' || code == '\\') escaped += '\\';
      append_utf8(escaped, code);
    }
  }
  if (needed) return '"' + escaped + '"';
  return can_be_plain(text) ? std::string(text) : "'" + replace_all(text, "'", "''") + "'";
}

// Returns the text of a scalar or an empty container.
std::string yaml_leaf(const Value& value) {
  if (value.is_string()) return yaml_string(value.as_string());
  if (value.is_null() || value.is_bool()) return value.describe();
  std::string text = value.text();
  if (!value.is_real()) return text;
  if (!std::isfinite(value.as_double())) return text.insert(text.size() - 3, ".");
  // YAML 1.1 wants a point in every float.
  return contains(text, ".") ? text : text.insert(text.find('e'), ".0");
}

bool is_block(const Value& value) { return value.is_container() && is_truthy(value); }

// The first line's indentation is already written.
void write_yaml(std::string& out, const Value& value, std::size_t indent) {
  if (!is_block(value)) {
    out += yaml_leaf(value) + '\n';
  } else if (value.is_list()) {
    for (const Value& item : value.as_list()) {
      if (out.ends_with('\n')) out.append(indent, ' ');
      write_yaml(out += "- ", item, indent + 2);
    }
  } else {
    for (const auto& [key, item] : value.as_map()) {
      if (out.ends_with('\n')) out.append(indent, ' ');
      constexpr std::size_t longest_implicit_key = 1000;
      const std::string name = yaml_leaf(key);
      out +=
          name.size() > longest_implicit_key ? "? " + name + '\n' + std::string(indent, ' ') : name;
      out += is_block(item) ? ":\n" : ": ";
      write_yaml(out, item, item.is_list() ? indent : indent + 2);
    }
  }
}

}  // namespace

std::string to_json(const Value& value, NonFinite non_finite) {
  std::string out;
  write_json(out, value, non_finite);
  return out;
}

std::string to_yaml(const Value& value) {
  std::string out;
  write_yaml(out, value, 0);
  return out;
}

}  // namespace xrun::config
