#include "node/nested_scripts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/files.hpp"
#include "base/shell.hpp"
#include "base/text.hpp"

namespace xrun::node {
namespace {

using Use = ShellWord::Use;

// Returns the part of a path that follows its last expansion and its last "./" or "../".
std::string literal_end_of(std::string word) {
  std::erase_if(word, [](char c) { return is_one_of(c, "'\""); });
  if (const std::size_t last = word.find_last_of("$)}`~"); last != std::string::npos)
    word.erase(0, std::min(word.find('/', last), word.size()));
  if (const std::size_t dot = word.rfind("./"); dot != std::string::npos) word.erase(0, dot + 1);
  return word.starts_with('/') ? word : "/" + word;
}

// Returns a command that prints the copy if `word` leads to the file. One that has been written
// since the rank's config is the job's own work.
std::string choice_of(const std::string& word, const std::string& file, const Path& copy) {
  const std::string test =
      std::filesystem::exists(file)
          ? fmt::format(R"sh([ "$(find -L {} -prune -samefile {} ! -newer "$XRUN_CONFIG")" ])sh",
                        word, shell_join({file}))
          : fmt::format("[ ! -e {} ]", word);
  return fmt::format("{} 2>/dev/null && printf %s {} && exit; ", test, shell_join({copy}));
}

}  // namespace

NestedScripts::NestedScripts(const job::CodeManifest& manifest, job::CodeStore store, Path folder)
    : manifest_(manifest), store_(std::move(store)), folder_(std::move(folder)) {
  for (const auto& [path, file] : manifest.files) {
    if (file.kind != job::FileKind::program && file.counts && !path.ends_with(".py"))
      files_.emplace(path.substr(path.rfind('/') + 1), path);
  }
}

std::string NestedScripts::redirect(const std::string& script) {
  take_text(script);
  std::string result = script;
  std::size_t untouched = script.size();
  // The words of a substitution come before the word that holds it.
  for (const ShellWord& word : std::views::reverse(words_of(script))) {
    if (word.start + word.text.size() > untouched) continue;
    const auto replacement = replacement_for(word);
    if (!replacement) continue;
    result.replace(word.start, word.text.size(), *replacement);
    untouched = word.start;
  }
  return result;
}

std::optional<std::string> NestedScripts::replacement_for(const ShellWord& word) {
  const std::string end = literal_end_of(word.text);
  const auto [first, last] = files_.equal_range(end.substr(end.rfind('/') + 1));
  const bool is_sourced = word.use == Use::sourced;
  // A script that is started gets its own name as $0.
  const std::string name = is_sourced ? word.text : "\"$0\"";
  std::string choices;
  std::vector<std::string> shell{"sh"};
  for (const auto& [_, file] : std::ranges::subrange(first, last)) {
    if (!file.ends_with(end)) continue;
    const auto own_shell = shell_of(text_of(file));
    if (word.use == Use::other || (word.use == Use::command && !own_shell)) {
      missed_.insert(file);
    } else if (const auto copy = copy_of(file, is_sourced)) {
      choices += choice_of(name, file, *copy);
      served_.insert(file);
      shell = own_shell.value_or(shell);
    }
  }
  if (choices.empty()) return {};
  std::string chosen = fmt::format(R"sh("$({}printf %s {})")sh", choices, name);
  if (is_sourced) return chosen;
  if (word.use == Use::after_shell) shell.clear();
  shell.insert(shell.end(), {"-c", fmt::format(R"sh(eval "$(cat {})")sh", chosen)});
  return shell_join(shell) + ' ' + word.text;
}

std::optional<Path> NestedScripts::copy_of(const std::string& file, bool is_sourced) {
  const auto [known, is_new] = copies_.try_emplace({file, is_sourced});
  if (!is_new) return known->second;
  const std::set<std::string> written = names_written_by(texts_);
  const std::string by_python = read_file(store_.path() / "written").value_or("");
  if (written.contains("*") || written.contains(Path(file).filename()) ||
      contains(by_python, file + '\0'))
    return {};
  const std::string frozen = text_of(file);
  std::string text = redirect(frozen);
  if (text == frozen && manifest_.find(file)->matches(file)) return {};
  const std::string variable = is_sourced ? "xrun_source_" + digest(file) : "0";
  text = with_own_name(text, variable);
  if (is_sourced) text.insert(0, fmt::format("{}={}; ", variable, shell_join({file})));
  return known->second = copy_with(text, Path(file).filename());
}

Path NestedScripts::copy_with(const std::string& text, const Path& name) const {
  Path copy = folder_ / digest(text) / name;
  if (size_of(copy) == 0) {
    create_directories(copy.parent_path());
    write_atomically(copy, text, 0600);
  }
  return copy;
}

bool NestedScripts::serves(const std::string& file) const {
  return served_.contains(file) && !missed_.contains(file);
}

std::string NestedScripts::text_of(const std::string& file) const {
  return read_file(store_.file(manifest_.find(file)->digest)).value_or("");
}

}  // namespace xrun::node
