#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/config.hpp"
#include "cli/commands/key_completion.hpp"
#include "cli/commands/run_completion.hpp"
#include "launchers/settings.hpp"
#include "runner/search/settings.hpp"
#include "xrun/config/override.hpp"
#include "xrun/error.hpp"

namespace xrun::cli {
namespace {

// Bash breaks words at '=' and ':', so the script splits the line itself and trims the answers.
constexpr std::string_view bash_script = R"sh(_xrun() {
  local line=${COMP_LINE:0:COMP_POINT} words current done_part
  read -ra words <<<"$line"
  [[ $line == *[[:space:]] ]] && words+=("")
  current=${words[${#words[@]} - 1]}
  done_part=${current%"${current##*[=:]}"}
  mapfile -t COMPREPLY < <("${words[0]/#\~/$HOME}" complete -- "${words[@]:1}" 2>/dev/null)
  COMPREPLY=("${COMPREPLY[@]#"$done_part"}")
  if [[ ${#COMPREPLY[@]} == 1 && ${COMPREPLY[0]} == *[=.] ]]; then compopt -o nospace 2>/dev/null; fi
  return 0
}
complete -o default -F _xrun xrun
)sh";

constexpr std::string_view zsh_script = R"sh(#compdef xrun
_xrun() {
  local -a found
  found=(${(f)"$(${~words[1]} complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  (( $#found )) || { _files; return }
  compadd -Q -S '' -- ${(M)found:#*[=.]}
  compadd -Q -- ${found:#*[=.]}
}
compdef _xrun xrun
)sh";

using Candidates = std::set<std::string>;

// Adds the keys one level below `typed`'s last dot, each followed by what would come next.
void add_keys(Candidates& candidates, const config::Value& root, const std::string& sign,
              const std::string& typed) {
  const std::string above = typed.substr(0, typed.rfind('.') + 1);
  const config::Value* node = root.find(above.substr(0, above.size() - 1));
  if (!node || !node->is_map()) return;
  for (const auto& [key, value] : node->as_map()) {
    const bool goes_on = value.is_map() && !value.as_map().empty();
    candidates.insert(sign + above + key.text() + (goes_on ? "." : sign == "~" ? "" : "="));
  }
}

// Most of xrun's settings have no value in a config until one is given.
void add_unset_settings(config::Value& xrun) {
  const auto add = [&](const char* node, const std::string& key) {
    config::Value settings = xrun.at(node);
    if (!settings.child(key)) settings.put(key, config::Value());
    xrun.put(node, settings);
  };
  for (const std::string& key : launchers::shared_setting_names()) add("launcher", key);
  const std::string launcher = xrun.at("launcher").at("name").text();
  if (std::ranges::count(launchers::launcher_names(), launcher) > 0) {
    for (const std::string& key : launchers::find_launcher(launcher).keys) add("launcher", key);
  }
  for (const auto& [key, words] : runner::sweeper_keys()) add("sweeper", key);
}

// `before` are the command's words before the one being typed.
Candidates override_candidates(std::string_view command, const std::vector<std::string>& before,
                               const std::string& word) {
  ConfigOptions options;
  for (std::size_t i = 0; i < before.size(); ++i) {
    const auto parts = split(before[i], '=');
    const auto value = [&] {
      return parts.size() > 1 ? parts[1] : i + 1 < before.size() ? before[++i] : "";
    };
    if (parts[0] == "-cp" || parts[0] == "--config-path") {
      options.config_path = value();
    } else if (parts[0] == "-cn" || parts[0] == "--config-name") {
      options.config_name = value();
    } else if (parts[0] == "-cd" || parts[0] == "--config-dir") {
      options.config_dirs.push_back(value());
    } else if (parts.size() == 2 && before[i].find_first_of("'\"([{,") == std::string::npos &&
               before[i][0] != '-') {
      options.overrides.push_back(before[i]);
    }
  }
  const bool trains = command == "train" || options.config_name == "train";
  config::Composer composer(options.tree(
      {.name = trains ? "train" : "config", .with_builtin = trains, .optional = true}));
  config::Composition job = composer.preview(options.overrides);
  add_unset_settings(job.xrun);
  Groups groups = groups_of(composer, options.overrides);
  config::Value root = job.config;
  for (const auto& [name, node] : job.xrun.as_map()) {
    const auto own = groups.find("xrun/" + name.text());
    if (own == groups.end() || root.child(name.text())) continue;
    if (groups.emplace(name.text(), own->second).second) root.put(name, node);
  }

  Candidates candidates;
  const std::string sign = word.substr(0, word.find_first_not_of("+~"));
  const std::string typed = word.substr(sign.size());
  if (const auto equals = typed.find('='); equals != std::string::npos) {
    const std::string key = typed.substr(0, std::min(equals, typed.find('@')));
    const std::string done = word.substr(0, word.find_last_of("=,[") + 1);
    const config::Value* value = root.find(key);
    for (const std::string& option : groups[key])
      candidates.insert(done + config::Element::of(option).text);
    for (const auto& [name, words] : runner::sweeper_keys()) {
      if (key != "sweeper." + name && key != "xrun.sweeper." + name) continue;
      for (const std::string& choice : words) candidates.insert(done + choice);
    }
    if (value && value->is_bool()) candidates.insert({done + "true", done + "false"});
    return candidates;
  }
  // Settings are offered only once their name is begun, since most lines do not need them.
  for (const auto& group : groups) {
    const bool is_setting = group.first.starts_with("hydra") || group.first.starts_with("xrun");
    if (!is_setting || !typed.empty())
      candidates.insert(sign + group.first + (sign == "~" ? "" : "="));
  }
  if (!typed.empty()) {
    root.put("hydra", job.hydra);
    root.put("xrun", job.xrun);
  }
  add_keys(candidates, root, sign, typed);
  return candidates;
}

Candidates completions(const std::vector<std::string>& words) {
  Candidates candidates;
  if (words.size() == 1) {
    for (const Command& command : commands()) {
      if (!command.summary.empty()) candidates.emplace(command.name);
    }
    return candidates;
  }
  const auto command = std::ranges::find(commands(), words.front(), &Command::name);
  const std::vector<std::string> before(words.begin() + 1, words.end() - 1);
  if (command == commands().end() || std::ranges::count(before, "--") > 0) return {};
  const auto flags = Arguments::flags_of(command->run);
  if (auto keys = key_candidates(words)) return *std::move(keys);
  if (words.back().starts_with('-')) return {flags.begin(), flags.end()};
  if (command->name == "completion") return {"bash", "zsh"};
  const std::string previous = before.empty() ? "" : before.back();
  if (previous == "--cfg") return {"job", "hydra", "xrun", "all"};
  if (takes_run(command->name, before)) return run_candidates(before, words.back());
  // With no candidates, the shell offers files.
  const bool wants_file = previous.starts_with("--config-") || previous.starts_with("-c");
  if (wants_file || std::ranges::count(flags, "--config-path") == 0) return {};
  return override_candidates(command->name, before, words.back());
}

}  // namespace

int completion_command(Arguments& arguments) {
  std::string shell;
  arguments.option("SHELL", shell,
                   "bash or zsh. Load the script with: source <(xrun completion SHELL)");
  arguments.require("SHELL");
  if (!arguments.parse()) return exit_success;
  if (shell != "bash" && shell != "zsh") {
    throw UsageError(fmt::format("there is no completion for '{}'. Choose bash or zsh.", shell));
  }
  fmt::print("{}", shell == "bash" ? bash_script : zsh_script);
  return exit_success;
}

// `xrun complete -- WORD...` prints what the last word may become.
int complete_command(Arguments& arguments) {
  std::vector<std::string> words;
  arguments.program(words);
  if (!arguments.parse() || words.empty()) return exit_success;
  for (const std::string& candidate : completions(words)) {
    if (candidate.starts_with(words.back())) fmt::print("{}\n", candidate);
  }
  return exit_success;
}

}  // namespace xrun::cli
