#pragma once

#include <string>
#include <vector>

#include "xrun/config/override.hpp"
#include "xrun/config/value.hpp"

namespace xrun::config {

// Merges a file's content into the map `root` under the dotted `package`, as OmegaConf does.
void merge_into(Value& root, const Value& content, const std::string& package = "");

// Applies an override of a value. `groups` are the names that it may have been meant for.
void apply_override(Value& root, const Override& override, const std::vector<std::string>& groups);

}  // namespace xrun::config
