#pragma once

#include <cstddef>
#include <string_view>

#include "config/yaml_source.hpp"

namespace xrun::config {

// What yaml-cpp refused, and how far it had come.
struct YamlFault {
  std::string_view message;  // yaml-cpp's own
  std::size_t position;
  std::size_t last_node;  // the start of the last node that it reported
  std::size_t bracket;    // the innermost bracket that is open
};

// Throws a UsageError that names the fault's cause and a remedy.
[[noreturn]] void explain_fault(const YamlSource& source, const YamlFault& fault);

inline constexpr std::string_view missing_colon =
    "expected 'key: value'. Check the indentation, and the space after the colon.";
inline constexpr std::string_view bad_anchor_name =
    "'&' and '*' must be followed by an anchor's name. If this is text, put it in quotes.";

}  // namespace xrun::config
