#include "config/config_file.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "config/interpolation.hpp"
#include "config/yaml_source.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::config {
namespace {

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

}  // namespace xrun::config
