#pragma once

#include <string>
#include <string_view>

#include "xrun/config/value.hpp"

namespace xrun::config {

// Reads one document with OmegaConf's typing. `name` is the file's name in origins and errors.
Value parse_yaml(std::string_view text, std::string_view name);

// The same, for a config, which is a map or a list. As in OmegaConf, an empty document is an empty
// map, and a lone string is a map with that key.
Value parse_config(std::string_view text, std::string_view name);

// Block YAML that reads back, here and in OmegaConf, with the same types and values.
std::string to_yaml(const Value& value);

}  // namespace xrun::config
