#include "runner/sweep/code.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "config/environment.hpp"
#include "config/text.hpp"
#include "launchers/node/program.hpp"
#include "launchers/system/process.hpp"

namespace xrun::runner {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t largest_source = 1 << 20;

std::optional<std::string> git(const job::Path& root, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"git", "--no-optional-locks"});
  launchers::CommandResult result =
      launchers::run_command({.argv = arguments, .directory = root}, job::Seconds(120));
  return result.status.succeeded() ? std::optional(std::move(result.output)) : std::nullopt;
}

std::vector<job::Path> listed_files(const job::Path& root, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"ls-files", "-z"});
  auto names = config::split(git(root, arguments).value_or(""), '\0');
  names.pop_back();
  return {names.begin(), names.end()};
}

std::string diff_of_new_file(const job::Path& root, const job::Path& file) {
  const std::string text = job::read_file(root / file, 0, largest_source + 1).value_or("");
  if (text.empty() || text.size() > largest_source) return "";
  auto lines = config::split(text, '\n');
  if (text.ends_with('\n')) lines.pop_back();
  return fmt::format(
      "diff --git a/{0} b/{0}\nnew file mode 100644\n--- /dev/null\n+++ b/{0}\n@@ -0,0 +1,{1} "
      "@@\n+{2}\n{3}",
      file.string(), lines.size(), config::join(lines, "\n+"),
      text.ends_with('\n') ? "" : "\\ No newline at end of file\n");
}

// A script's neighbours count too, since it is likely to import them.
std::set<job::Path> scripts_in(const std::vector<std::string>& command,
                               const job::Path& directory) {
  std::set<job::Path> files;
  std::error_code missing;
  for (const std::string& word : command) {
    const job::Path script = directory / word;
    if (!is_source_file(script) || !fs::is_regular_file(script, missing)) continue;
    for (const auto& entry : fs::directory_iterator(script.parent_path(), missing)) {
      if (entry.path().extension() == script.extension()) files.insert(entry.path());
    }
  }
  return files;
}

}  // namespace

bool is_source_file(const job::Path& file) {
  static const std::set<job::Path> endings = {
      ".bash", ".c",  ".cc", ".cfg", ".cpp", ".cu", ".cuh", ".gin", ".h",    ".hpp",  ".ini", ".jl",
      ".js",   ".pl", ".py", ".pyx", ".R",   ".r",  ".rs",  ".sh",  ".toml", ".yaml", ".yml"};
  return endings.contains(file.extension());
}

bool is_within(const job::Path& path, const job::Path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

std::vector<job::Path> tracked_files(const job::Path& root) {
  return listed_files(root, {"--recurse-submodules"});
}

std::vector<job::Path> untracked_files(const job::Path& root, const job::Path& runs) {
  std::vector<std::string> arguments{"--others", "--exclude-standard"};
  if (is_within(runs, root))
    arguments.push_back("--exclude=/" + runs.lexically_relative(root).string());
  return listed_files(root, arguments);
}

CodeState CodeState::of(const job::Path& directory, const job::Path& runs) {
  std::error_code unreadable;
  job::Path root = directory;
  while (root.has_relative_path() && !fs::exists(root / ".git", unreadable))
    root = root.parent_path();
  const bool has_git = fs::exists(root / ".git", unreadable) && launchers::find_program("git");
  const auto head = has_git ? git(root, {"rev-parse", "HEAD"}) : std::nullopt;
  if (!head) return {directory};

  CodeState state{root, true, head->substr(0, head->find('\n')),
                  git(root, {"diff", "--no-color", "--no-ext-diff", "--no-textconv", "--binary",
                             "--src-prefix=a/", "--dst-prefix=b/", "--submodule=diff", "HEAD"})
                      .value_or("")};
  for (const job::Path& file : untracked_files(root, runs)) {
    // Not YAML: untracked files of that kind are mostly what programs have written.
    if (is_source_file(file) && file.extension() != ".yaml" &&
        fs::is_regular_file(root / file, unreadable)) {
      state.diff += diff_of_new_file(root, file);
    }
  }
  return state;
}

std::string CodeState::fingerprint(const std::vector<std::string>& command,
                                   const job::Path& directory) const {
  std::string facts = commit + job::digest(diff);
  const auto program = command.front() == job::trainer_program
                           ? launchers::find_trainer()
                           : launchers::find_program(
                                 command.front(), config::environment_variable("PATH"), directory);
  std::error_code missing;
  if (program)
    facts += std::to_string(fs::last_write_time(*program, missing).time_since_epoch().count());
  for (const job::Path& file : scripts_in(command, directory)) {
    if (fs::is_regular_file(file, missing))
      facts += job::digest(job::read_file(file, 0, largest_source).value_or(""));
  }
  return job::digest(facts);
}

}  // namespace xrun::runner
