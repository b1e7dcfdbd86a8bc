#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

namespace xrun::cli {

// Returns what the last word may become, if it is the value of an option that takes keys or
// metrics. They are those of the sweep that the line names, or else of its root.
std::optional<std::set<std::string>> key_candidates(const std::vector<std::string>& words);

}  // namespace xrun::cli
