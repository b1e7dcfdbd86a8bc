#include "node/shell_script.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace xrun::node {
namespace {

bool is_any_of(const std::string& word, std::string_view list) {
  return contains(list, " " + word + " ");
}

// `words` are those of one simple command.
void add_written(const std::vector<std::string>& words, std::set<std::string>& names) {
  const auto has = [&](std::string_view list) {
    return std::ranges::any_of(words,
                               [&](const std::string& word) { return is_any_of(word, list); });
  };
  const auto is_in_place = [](const std::string& word) {
    return word.starts_with("-i") || word.starts_with("-pi");
  };
  if (has(" patch make protoc ") ||
      (has(" git ") && has(" checkout switch apply stash pull reset restore ")))
    names.insert("*");
  const bool writes_all = has(" rm mv tee touch truncate ") ||
                          (has(" sed perl yq ") && std::ranges::any_of(words, is_in_place));
  for (std::size_t i = 1; i < words.size(); ++i) {
    const bool is_target =
        words[i - 1] == ">" || (i + 1 == words.size() && has(" cp ln rsync install "));
    if (writes_all || is_target) names.insert(Path(words[i]).filename());
  }
}

}  // namespace

bool is_shell(const Path& program) {
  return is_any_of(program.filename(), " sh bash dash ksh zsh ");
}

std::optional<std::vector<std::string>> shell_of(std::string_view script) {
  if (!script.starts_with("#!")) return {};
  std::vector<std::string> words = split(trim(script.substr(2, script.find('\n') - 2)), ' ');
  std::erase(words, "");
  const auto names_shell = [](const std::string& word) { return is_shell(word); };
  return std::ranges::any_of(words, names_shell) ? std::optional(words) : std::nullopt;
}

std::string with_own_name(std::string script) {
  script = replace_all(script, "${BASH_SOURCE[0]", "${0");
  for (const char end : {'}', '%', '#', ':'})
    script = replace_all(script, std::string("${BASH_SOURCE") + end, std::string("${0") + end);
  return replace_all(script, "$BASH_SOURCE", "$0");
}

std::set<std::string> names_written_by(const std::string& script) {
  std::set<std::string> names;
  std::vector<std::string> words(1);
  char quote = 0;
  for (const char c : script + '\n') {
    if (c != '\n' && (quote != 0 ? c == quote : is_one_of(c, "'\""))) {
      quote = quote != 0 ? '\0' : c;
    } else if ((quote != 0 && c != '\n') || !is_one_of(c, " \t\n;&|>")) {
      words.back() += c;
    } else if (is_one_of(c, " \t>")) {
      words.insert(words.end(), {c == '>' ? ">" : "", ""});
    } else {
      std::erase(words, "");
      if (!words.empty() && !words.front().starts_with('#')) add_written(words, names);
      words.assign(1, "");
      quote = 0;
    }
  }
  return names;
}

}  // namespace xrun::node
