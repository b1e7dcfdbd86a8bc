#include "xrun/launchers/registry.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "launchers/builtin.hpp"

namespace xrun::launchers {
namespace {

std::vector<LauncherKind>& kinds_of_this_program() {
  static std::vector<LauncherKind> kinds = {local_launcher(), slurm_launcher(),
                                            kubernetes_launcher(), manual_launcher()};
  return kinds;
}

}  // namespace

void add_launcher(LauncherKind kind) {
  std::erase_if(kinds_of_this_program(),
                [&](const auto& other) { return other.name == kind.name; });
  kinds_of_this_program().push_back(std::move(kind));
}

const std::vector<LauncherKind>& builtin_launchers() { return kinds_of_this_program(); }

std::vector<HelperCommand> helper_commands() {
  std::vector<HelperCommand> all;
  for (const LauncherKind& kind : builtin_launchers()) {
    all.insert(all.end(), kind.helpers.begin(), kind.helpers.end());
  }
  return all;
}

bool HelperCommand::matches(const Words& words) const {
  const auto is_marker = [this](const std::string& word) {
    return std::ranges::count(markers, word.substr(0, word.find('='))) > 0;
  };
  return !words.empty() && words.front() == name && std::ranges::any_of(words, is_marker);
}

std::string option_in(const Words& words, const std::string& option) {
  const auto found = std::ranges::find(words, option);
  return words.end() - found > 1 ? found[1] : "";
}

int number_in(const Words& words, const std::string& option) {
  return numbers_in(words, option).front();
}

std::vector<int> numbers_in(const Words& words, const std::string& option) {
  std::vector<int> numbers;
  for (const std::string& part : split(option_in(words, option), ',')) {
    const auto number = parse_index(part);
    if (!number) throw UsageError(fmt::format("'xrun {}' needs {} NUMBER", words.front(), option));
    numbers.push_back(static_cast<int>(*number));
  }
  return numbers;
}

std::vector<std::string> launcher_names() {
  std::vector<std::string> names;
  for (const LauncherKind& kind : builtin_launchers()) names.push_back(kind.name);
  for (std::string& name : external_launcher_names()) names.push_back(std::move(name));
  return names;
}

const LauncherKind& find_launcher(const std::string& name) {
  for (const LauncherKind& kind : builtin_launchers()) {
    if (kind.name == name) return kind;
  }
  static std::map<std::string, LauncherKind> plugins;
  if (const auto known = plugins.find(name); known != plugins.end()) return known->second;
  if (auto plugin = external_launcher(name)) return plugins[name] = std::move(*plugin);
  const std::vector<std::string> names = launcher_names();
  throw UsageError(
      fmt::format("there is no launcher '{0}'.{1} The launchers are {2}; a program "
                  "xrun-launcher-{0} on PATH would add it.",
                  name, did_you_mean(name, names), join(names, ", ")));
}

}  // namespace xrun::launchers
