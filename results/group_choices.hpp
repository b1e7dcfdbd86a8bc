#pragma once

#include <map>
#include <string>

namespace xrun::results {

// The option that a run has of each config group, such as `small` of `model`, by the group's dotted
// place. Hydra's and xrun's own groups are left out.
using GroupChoices = std::map<std::string, std::string>;

// `composition` is a spec's stored one. This parses only the few lines that it needs.
GroupChoices group_choices(const std::string& composition);

}  // namespace xrun::results
