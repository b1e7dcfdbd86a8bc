#include "runner/sweep/code.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/process.hpp"
#include "base/text.hpp"
#include "node/program.hpp"

namespace xrun::runner {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t largest_source = 1 << 20;

std::optional<std::string> git(const Path& root, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"git", "--no-optional-locks"});
  CommandResult result = run_command({.argv = arguments, .directory = root}, Seconds(120));
  return result.status.succeeded() ? std::optional(std::move(result.output)) : std::nullopt;
}

std::vector<Path> listed_files(const Path& root, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"ls-files", "-z"});
  auto names = split(git(root, arguments).value_or(""), '\0');
  names.pop_back();
  return {names.begin(), names.end()};
}

std::string diff_of_new_file(const Path& root, const Path& file) {
  const std::string text = read_file(root / file, 0, largest_source + 1).value_or("");
  if (text.empty() || text.size() > largest_source) return "";
  auto lines = split(text, '\n');
  if (text.ends_with('\n')) lines.pop_back();
  return fmt::format(
      "diff --git a/{0} b/{0}\nnew file mode 100644\n--- /dev/null\n+++ b/{0}\n@@ -0,0 +1,{1} "
      "@@\n+{2}\n{3}",
      file.string(), lines.size(), join(lines, "\n+"),
      text.ends_with('\n') ? "" : "\\ No newline at end of file\n");
}

// A script's neighbours count too, since it is likely to import them.
std::set<Path> scripts_in(const std::vector<std::string>& command, const Path& directory) {
  std::set<Path> files;
  std::error_code missing;
  for (const std::string& word : command) {
    const Path script = directory / word;
    if (!is_source_file(script) || !fs::is_regular_file(script, missing)) continue;
    for (const auto& entry : fs::directory_iterator(script.parent_path(), missing)) {
      if (entry.path().extension() == script.extension()) files.insert(entry.path());
    }
  }
  return files;
}

}  // namespace

bool is_source_file(const Path& file) {
  static const std::set<Path> endings = {
      ".bash", ".c",  ".cc", ".cfg", ".cpp", ".cu", ".cuh", ".gin", ".h",    ".hpp",  ".ini", ".jl",
      ".js",   ".pl", ".py", ".pyx", ".R",   ".r",  ".rs",  ".sh",  ".toml", ".yaml", ".yml"};
  return endings.contains(file.extension());
}

bool is_within(const Path& path, const Path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

std::vector<Path> tracked_files(const Path& root) {
  return listed_files(root, {"--recurse-submodules"});
}

std::vector<Path> untracked_files(const Path& root, const Path& runs) {
  std::vector<std::string> arguments{"--others", "--exclude-standard"};
  if (is_within(runs, root))
    arguments.push_back("--exclude=/" + runs.lexically_relative(root).string());
  return listed_files(root, arguments);
}

CodeState CodeState::of(const Path& directory, const Path& runs) {
  std::error_code unreadable;
  Path root = directory;
  while (root.has_relative_path() && !fs::exists(root / ".git", unreadable))
    root = root.parent_path();
  const bool has_git = fs::exists(root / ".git", unreadable) && find_program("git");
  const auto head = has_git ? git(root, {"rev-parse", "HEAD"}) : std::nullopt;
  if (!head) return {directory};

  CodeState state{root, true, head->substr(0, head->find('\n')),
                  git(root, {"diff", "--no-color", "--no-ext-diff", "--no-textconv", "--binary",
                             "--src-prefix=a/", "--dst-prefix=b/", "--submodule=diff", "HEAD"})
                      .value_or("")};
  for (const Path& file : untracked_files(root, runs)) {
    // Untracked YAML files are left out, since programs have written most of them.
    if (is_source_file(file) && file.extension() != ".yaml" &&
        fs::is_regular_file(root / file, unreadable)) {
      state.diff += diff_of_new_file(root, file);
    }
  }
  return state;
}

std::string CodeState::fingerprint(const std::vector<std::string>& command,
                                   const Path& directory) const {
  std::string facts = commit + digest(diff);
  const auto program = command.front() == job::trainer_program
                           ? node::find_trainer()
                           : find_program(command.front(), environment_variable("PATH"), directory);
  std::error_code missing;
  if (program)
    facts += std::to_string(fs::last_write_time(*program, missing).time_since_epoch().count());
  for (const Path& file : scripts_in(command, directory)) {
    if (fs::is_regular_file(file, missing))
      facts += digest(read_file(file, 0, largest_source).value_or(""));
  }
  return digest(facts);
}

}  // namespace xrun::runner
