#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "xrun/config/value.hpp"

namespace xrun::config {

// One line of a defaults list.
struct DefaultsEntry {
  // `group: option`, or else a config's path, whose last part is then the option.
  bool is_group = false;
  std::string group;  // as written: relative to the including group unless it starts with '/'
  Value option;       // a string; for a group also null or a list of strings
  std::optional<std::string> package;
  bool is_optional = false;
  bool is_override = false;
  Origin place;

  static DefaultsEntry for_path(std::string_view path, Origin place);
  bool is_self() const { return !is_group && group.empty() && option == "_self_"; }
};

struct ConfigFile {
  std::optional<std::string> package;   // of the `# @package` header
  std::vector<DefaultsEntry> defaults;  // has one `_self_`
  std::string notice;                   // about a header that does not count
  Value content;                        // without the defaults list
};

ConfigFile parse_config_file(std::string_view bytes, const std::string& name);

}  // namespace xrun::config
