#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "config/tree_disk.hpp"
#include "xrun/config/composer.hpp"

// Finds config files on the search path, and reads their headers and defaults lists.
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

// The configs on one search path. It reads each file once, and what it returns lives as long as it.
// A config's path has '/' between its groups, and may leave out ".yaml".
class Repository {
 public:
  // `search_path` holds the folders of `hydra.searchpath`.
  Repository(const Tree& tree, const std::vector<std::filesystem::path>& search_path);

  // Returns nullptr if there is no such config.
  const ConfigFile* load(const std::string& path);
  bool is_group(const std::string& path);
  std::vector<std::string> options(const std::string& group) const;
  // The groups directly under `group`, by their whole paths.
  std::vector<std::string> groups(const std::string& group) const;

  // Reads the user's files, as Composer::files() describes.
  TreeFiles files(const std::filesystem::path& skipped) const;

  // For messages: the user's folders, and a ".yml" file that was probably meant.
  std::string describe() const;
  std::optional<std::string> yml_file(const std::string& path) const;

 private:
  // A folder whose files are the configs under `mount`.
  struct Source {
    std::filesystem::path folder;
    std::string mount;
    bool builtin = false;

    std::optional<std::string> locate(std::string_view path) const;
    bool shows(std::string_view builtin_path) const;
  };

  std::optional<ConfigFile> read(const std::string& path) const;
  // Returns the names in a group. A folder's name ends in '/'.
  std::set<std::string> list(const std::string& group) const;

  TreeDisk disk_;
  std::vector<Source> sources_;
  std::map<std::string, std::optional<ConfigFile>> files_;
  std::map<std::string, bool> groups_;
};

// The folder that a path, file://PATH or pkg://MODULE stands for. It need not exist.
std::filesystem::path locate_folder(const std::string& address);

// "x" and "x.yaml" both give "x.yaml".
std::string with_extension(const std::string& path);

}  // namespace xrun::config
