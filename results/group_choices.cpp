#include "results/group_choices.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::results {

GroupChoices group_choices(const std::string& composition) {
  constexpr std::string_view heading = "\n    choices:\n";
  constexpr std::string_view indent = "      ";
  // The node `hydra` comes last.
  const std::size_t start = composition.find(heading, composition.rfind("\n  runtime:\n"));
  if (start == std::string::npos) return {};
  std::string lines;
  for (auto rest = std::string_view(composition).substr(start + heading.size());
       rest.starts_with(indent);) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    const std::string_view entry = line.substr(indent.size());
    if (!entry.starts_with("hydra/") && !entry.starts_with("xrun/")) (lines += entry) += '\n';
  }
  if (lines.empty()) return {};
  GroupChoices choices;
  const config::Value all = config::parse_yaml(lines, "a stored composition");
  for (const auto& [group, option] : all.as_map()) {
    std::string place = group.text().substr(group.text().find('@') + 1);
    std::ranges::replace(place, '/', '.');
    if (option.is_string() && !place.starts_with('_')) choices[place] = option.as_string();
  }
  return choices;
}

}  // namespace xrun::results
