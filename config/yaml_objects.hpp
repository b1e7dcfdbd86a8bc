#pragma once

#include <string>
#include <string_view>

#include "xrun/config/value.hpp"

// YAML that Python's yaml.dump() wrote, which may hold any object. Nothing in it is run.
namespace xrun::config {

// Reads a document as parse_yaml() does, but takes Python's tags. An object's reference to itself
// is null.
Value parse_python_yaml(std::string_view text, std::string_view name);

// A path is no such object, since any config may hold one.
bool is_tag_of_an_object(std::string_view tag);

// Returns the plain value that stands for a tagged node, whose content has been read already. A
// tuple is a list, a NumPy scalar is a number, and a class is its name. An object is a map of its
// public attributes, with its class under `_target_`. Whatever else there is becomes `<CLASS>`.
Value python_object(const std::string& tag, const Value& content);

// PyYAML writes bytes as a block below their tag, which yaml-cpp may misread. This moves a short
// one to the tag's line and drops a long one. All other lines keep their numbers.
std::string without_binary_blocks(std::string_view yaml);

}  // namespace xrun::config
