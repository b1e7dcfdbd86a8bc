#include "config/repository.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "config/builtin.hpp"
#include "config/interpolation.hpp"
#include "config/yaml_source.hpp"
#include "xrun/config/yaml.hpp"
#include "xrun/error.hpp"

namespace xrun::config {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view yaml_extension = ".yaml";

// The header is the `# @word` lines at the top.
std::optional<std::string> read_package_header(std::string_view text, const std::string& name) {
  std::optional<std::string> package;
  for (int number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    line = trim(line);
    if (line.empty()) continue;
    if (!line.starts_with('#') || !trim(line.substr(1)).starts_with('@')) break;
    line = line.substr(1, line.find('#', 1) - 1);
    auto words = split(replace_all(line, "\t", " "), ' ');
    std::erase(words, "");
    if (words[0] != "@package") continue;
    if (words.size() != 2) {
      Origin{std::make_shared<const std::string>(name), number, 1}.fail(
          "'# @package' takes one word, such as _global_ or model.head.");
    }
    package = words[1];
  }
  return package;
}

// As in Hydra, a header lower down is a mere comment, which its author will not expect.
std::string notice_late_header(std::string_view text, const std::string& name) {
  const auto at = text.find("\n# @package ");
  if (at == std::string_view::npos) return "";
  return fmt::format(
      "{}:{}: '# @package' counts only at the top, before '---' and other comments. Move it there, "
      "or remove it.",
      name, std::ranges::count(text.substr(0, at), '\n') + 2);
}

// Cuts "@package" off the end of `text`.
std::optional<std::string> take_package(std::string& text) {
  const auto at = text.find('@');
  if (at == std::string::npos) return std::nullopt;
  std::string package = split(text.substr(at + 1), ':').front();
  text.erase(at);
  return package;
}

void check_option(const Value& option) {
  if (option.is_null()) return;
  for (const Value& name : option.is_list() ? option.as_list() : Value::List{option}) {
    if (!name.is_string()) {
      name.place().fail(fmt::format("an option's name must be a string, not {}. Put it in quotes.",
                                    name.describe()));
    }
  }
}

DefaultsEntry read_defaults_entry(const Value& item) {
  if (item.is_string()) {
    std::string path = item.as_string();
    const auto package = take_package(path);
    DefaultsEntry entry = DefaultsEntry::for_path(path, item.place());
    if (entry.is_self() && package) item.place().fail("_self_ takes no package. Use '# @package'.");
    entry.package = package;
    return entry;
  }
  if (!item.is_map() || item.as_map().size() != 1) {
    item.place().fail(
        "an entry of a defaults list is '- config' or '- group: option', one to a dash.");
  }
  const auto& [key, option] = item.as_map().front();
  check_option(option);
  std::string left = key.as_string();
  DefaultsEntry entry{
      .is_group = true, .option = option, .package = take_package(left), .place = item.place()};
  const auto words = split(left, ' ');
  entry.group = words.back();
  if (entry.group.empty() || entry.group == "/") item.place().fail("this entry names no group.");
  for (std::size_t i = 0; i + 1 < words.size(); ++i) {
    if (words[i] != "optional" && words[i] != "override") break;
    (words[i] == "optional" ? entry.is_optional : entry.is_override) = true;
  }
  return entry;
}

std::vector<DefaultsEntry> read_defaults(const Value& list) {
  if (!list.is_list()) {
    list.place().fail(fmt::format(
        "'defaults' must be a list, not {}. Start each entry with a dash.", list.describe()));
  }
  std::vector<DefaultsEntry> entries;
  bool has_self = false;
  bool has_override = false;
  for (const Value& item : list.as_list()) {
    const DefaultsEntry& entry = entries.emplace_back(read_defaults_entry(item));
    if (entry.is_self()) {
      if (std::exchange(has_self, true)) item.place().fail("_self_ is listed twice. Remove one.");
    } else if (has_override && !entry.is_override) {
      item.place().fail(
          "this entry follows an 'override'. Move the overrides to the end of the list.");
    }
    has_override = has_override || entry.is_override;
  }
  return entries;
}

}  // namespace

DefaultsEntry DefaultsEntry::for_path(std::string_view path, Origin place) {
  // A slash inside an interpolation does not end the group.
  const auto slash = path.substr(0, path.find("${")).rfind('/');
  if (slash == std::string_view::npos)
    return {.option = std::string(path), .place = std::move(place)};
  return {.group = std::string(path.substr(0, std::max<std::size_t>(slash, 1))),
          .option = std::string(path.substr(slash + 1)),
          .place = std::move(place)};
}

ConfigFile parse_config_file(std::string_view bytes, const std::string& name) {
  const std::string text = yaml_text(bytes);
  ConfigFile file{.package = read_package_header(text, name), .content = parse_config(bytes, name)};
  if (!file.package) file.notice = notice_late_header(text, name);
  check_interpolations(file.content);
  if (const Value* list = file.content.child("defaults")) {
    file.defaults = read_defaults(*list);
    file.content.erase_child("defaults");
  }
  if (std::ranges::none_of(file.defaults, &DefaultsEntry::is_self)) {
    file.defaults.push_back(DefaultsEntry::for_path("_self_", {}));
  }
  return file;
}

std::string with_extension(const std::string& path) {
  return path.ends_with(yaml_extension) ? path : path + std::string(yaml_extension);
}

fs::path locate_folder(const std::string& address) {
  const auto end = address.find("://");
  if (end == std::string::npos) return address;
  const std::string scheme = address.substr(0, end);
  const std::string_view rest = std::string_view(address).substr(end + 3);
  if (scheme == "file") return rest;
  if (scheme != "pkg") {
    throw UsageError(
        fmt::format("xrun cannot search '{}'. Use a path, file://PATH or pkg://MODULE.", address));
  }
  fs::path module = replace_all(rest, ".", "/");
  for (const std::string& root : split(":" + environment_variable("PYTHONPATH"), ':')) {
    if (TreeDisk().has_folder(root / module)) return root / module;
  }
  return module;
}

std::optional<std::string> Repository::Source::locate(std::string_view path) const {
  if (!mount.empty()) {
    if (path != mount && !path.starts_with(mount + '/')) return std::nullopt;
    path.remove_prefix(std::min(mount.size() + 1, path.size()));
  }
  const std::string& base = folder.native();
  return base.ends_with('/') ? base + std::string(path) : join_path(base, path, '/');
}

bool Repository::Source::shows(std::string_view builtin_path) const {
  return !mount.empty() || BuiltinFile{builtin_path}.is_trainers();
}

Repository::Repository(const Tree& tree, const std::vector<fs::path>& search_path)
    : disk_(tree.files) {
  // As in Hydra, its own options come before the user's, and plugins' options after them.
  sources_.push_back({"hydra", "hydra", true});
  sources_.push_back({locate_folder(tree.path)});
  for (const fs::path& folder : tree.extra_dirs) sources_.push_back({locate_folder(folder)});
  for (const fs::path& folder : search_path) sources_.push_back({folder});
  fs::path site = environment_variable("XDG_CONFIG_HOME");
  if (site.empty()) site = fs::path(environment_variable("HOME")) / ".config";
  for (const char* folder : {"xrun/conf/xrun", "xrun/xrun", "xrun"})
    sources_.push_back({site / folder, "xrun"});
  if (tree.with_builtin) sources_.push_back({"", "", true});
  sources_.push_back({"xrun", "xrun", true});
  sources_.push_back({"hydra_plugins", "hydra", true});
}

std::optional<ConfigFile> Repository::read(const std::string& path) const {
  for (const Source& source : sources_) {
    const auto location = source.locate(path);
    if (!location) continue;
    if (!source.builtin) {
      if (!disk_.has_file(*location)) continue;
      return parse_config_file(disk_.read(*location), *location);
    }
    const auto file = std::ranges::find(builtin_files(), *location, &BuiltinFile::path);
    if (file != builtin_files().end() && source.shows(file->path)) {
      return parse_config_file(file->text, std::string(builtin_prefix) + *location);
    }
  }
  return std::nullopt;
}

const ConfigFile* Repository::load(const std::string& path) {
  const std::string name = with_extension(path);
  auto known = files_.find(name);
  if (known == files_.end()) known = files_.emplace(name, read(name)).first;
  return known->second ? &*known->second : nullptr;
}

bool Repository::is_group(const std::string& path) {
  const auto [known, is_new] = groups_.emplace(path, false);
  if (!is_new) return known->second;
  return known->second = std::ranges::any_of(sources_, [&](const Source& source) {
           const auto location = source.locate(path);
           if (!location) return false;
           if (!source.builtin) return disk_.has_folder(*location);
           return std::ranges::any_of(builtin_files(), [&](const BuiltinFile& file) {
             return file.path.starts_with(*location + '/') && source.shows(file.path);
           });
         });
}

std::set<std::string> Repository::list(const std::string& group) const {
  std::set<std::string> names;
  for (const Source& source : sources_) {
    const auto location = source.locate(group);
    if (!location) continue;
    if (source.builtin) {
      const std::string prefix = location->empty() ? "" : *location + '/';
      for (const BuiltinFile& file : builtin_files()) {
        if (!file.path.starts_with(prefix) || !source.shows(file.path)) continue;
        const std::string_view below = file.path.substr(prefix.size());
        names.emplace(below.substr(0, std::min(below.find('/'), below.size()) + 1));
      }
      continue;
    }
    names.merge(disk_.list(*location));
  }
  return names;
}

std::vector<std::string> Repository::options(const std::string& group) const {
  std::vector<std::string> found;
  for (const std::string& name : list(group)) {
    if (name.ends_with(yaml_extension))
      found.push_back(name.substr(0, name.size() - yaml_extension.size()));
  }
  std::ranges::sort(found);
  return found;
}

std::vector<std::string> Repository::groups(const std::string& group) const {
  std::vector<std::string> found;
  for (const std::string& name : list(group)) {
    if (name.ends_with('/'))
      found.push_back(join_path(group, name.substr(0, name.size() - 1), '/'));
  }
  return found;
}

TreeFiles Repository::files(const fs::path& skipped) const {
  std::vector<fs::path> folders;
  std::vector<fs::path> loaded;  // a defaults list may lead out of the folders
  for (const Source& source : sources_) {
    if (source.builtin) continue;
    folders.push_back(source.folder);
    for (const auto& [name, file] : files_) {
      if (const auto location = source.locate(name); location && file)
        loaded.emplace_back(*location);
    }
  }
  return disk_.read_all(folders, loaded, skipped);
}

std::string Repository::describe() const {
  std::vector<std::string> folders;
  for (const Source& source : sources_) {
    if (source.mount.empty())
      folders.push_back(source.builtin ? "the built-in configs" : source.folder);
  }
  return join(folders, ", ");
}

std::optional<std::string> Repository::yml_file(const std::string& path) const {
  std::string name = path.ends_with(".yml") ? path : with_extension(path);
  name.replace(name.rfind('.'), std::string::npos, ".yml");
  for (const Source& source : sources_) {
    auto location = source.builtin ? std::nullopt : source.locate(name);
    if (location && disk_.has_file(*location)) return location;
  }
  return std::nullopt;
}

}  // namespace xrun::config
