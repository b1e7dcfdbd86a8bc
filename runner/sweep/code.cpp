#include "runner/sweep/code.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/process.hpp"
#include "base/text.hpp"
#include "node/program.hpp"
#include "xrun/config/resolve.hpp"

namespace xrun::runner {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t largest_source = 1 << 20;
constexpr std::uint64_t largest_tracked_copy = 1 << 20;  // a larger file is taken for data
constexpr std::size_t most_entries_searched = 200'000;
constexpr std::size_t most_links_above_the_code = 500;

std::optional<std::string> git(const Path& root, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"git", "--no-optional-locks"});
  CommandResult result = run_command({.argv = arguments, .directory = root}, Seconds(120));
  return result.status.succeeded() ? std::optional(std::move(result.output)) : std::nullopt;
}

// Returns what `git ls-files` lists, relative to the checkout's root.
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

// Returns the files that git neither tracks nor ignores, except those under `runs`.
std::vector<Path> untracked_files(const Path& root, const Path& runs) {
  std::vector<std::string> arguments{"--others", "--exclude-standard"};
  if (is_within(runs, root))
    arguments.push_back("--exclude=/" + runs.lexically_relative(root).string());
  return listed_files(root, arguments);
}

}  // namespace

bool is_source_file(const Path& file) {
  static const std::set<Path> endings = {
      ".bash", ".c",  ".cc", ".cfg", ".cpp", ".cu", ".cuh", ".gin", ".h",    ".hpp",  ".ini", ".jl",
      ".js",   ".pl", ".py", ".pyx", ".R",   ".r",  ".rs",  ".sh",  ".toml", ".yaml", ".yml"};
  return endings.contains(file.extension());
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

Snapshot::Snapshot(const CodeState& code, job::SweepDir sweep)
    : root_(code.root),
      is_checkout_(code.is_checkout),
      sweep_(std::move(sweep)),
      top_(code.root.parent_path().parent_path()) {}

Path Snapshot::place_of(const Path& original) const {
  if (!is_within(original, root_)) return original;
  return sweep_.snapshot() / original.lexically_relative(top_);
}

Path Snapshot::include(const Path& original) {
  if (!is_within(original, root_)) return original;
  Path path = original;
  while (path != top_ && included_.insert(path).second) path = path.parent_path();
  return place_of(original);
}

void Snapshot::redirect(job::Invocation& attempt, const Path& workdir) {
  is_used_ = true;
  std::error_code missing;
  for (std::string& word : attempt.command) {
    const Path file = (workdir / word).lexically_normal();
    // An interpreter finds its environment by its own place, so it stays where it is.
    const bool is_own_program = &word == &attempt.command.front() && contains(word, "/") &&
                                !file.filename().string().starts_with("python");
    if ((!is_own_program && !is_source_file(file)) || !is_regular_file(file, missing)) continue;
    const Path copy = include(file);
    if (word.starts_with('/')) word = config::escape_interpolations(copy.string());
  }
  for (job::RankInput& input : attempt.inputs) {
    for (job::FolderOption& folder : input.folders) folder.path = place_of(folder.path);
  }
}

void Snapshot::take() {
  if (!is_used_) return;
  include(root_);
  const Path runs = sweep_.path.parent_path();
  if (is_checkout_) {
    for (const Path& file : listed_files(root_, {"--recurse-submodules"})) {
      if (is_source_file(file) || size_of(root_ / file) <= largest_tracked_copy)
        include(root_ / file);
    }
    for (const Path& file : untracked_files(root_, runs)) {
      if (is_source_file(file)) include(root_ / file);
    }
  } else {
    std::size_t budget = most_entries_searched;
    include_sources(root_, budget);
  }
  mirror(top_);
}

void Snapshot::include_sources(const Path& folder, std::size_t& budget) {
  std::error_code unreadable;
  // An environment is no part of the code.
  if (fs::exists(folder / "pyvenv.cfg", unreadable) ||
      fs::exists(folder / "conda-meta", unreadable))
    return;
  for (const auto& entry : fs::directory_iterator(folder, unreadable)) {
    if (budget-- == 0) {
      throw UsageError(
          fmt::format("{} has too many files to search for code. Make the code a git checkout, or "
                      "add xrun.snapshot=false.",
                      root_.string()));
    }
    const Path& path = entry.path();
    if (entry.is_symlink() || path.filename().string().starts_with('.') ||
        path == sweep_.path.parent_path())
      continue;
    if (entry.is_directory()) {
      include_sources(path, budget);
    } else if (is_source_file(path)) {
      include(path);
    }
  }
}

void Snapshot::mirror(const Path& folder) const {
  const Path copy = (sweep_.snapshot() / folder.lexically_relative(top_)).lexically_normal();
  fs::create_directories(copy);
  const bool is_above = !is_within(folder, root_);
  if (is_above) mirror(folder / *root_.lexically_relative(folder).begin());
  std::error_code unreadable;
  std::size_t links = 0;
  for (const auto& entry : fs::directory_iterator(folder, unreadable)) {
    const Path& path = entry.path();
    const Path target = copy / path.filename();
    if (is_above && (included_.contains(path) || ++links > most_links_above_the_code)) continue;
    // Python would write the snapshot's bytecode over the original's.
    if (path.filename() == "__pycache__") continue;
    if (!included_.contains(path) || entry.is_symlink()) {
      fs::create_symlink(path, target);
    } else if (entry.is_directory()) {
      mirror(path);
    } else {
      fs::copy_file(path, target);
    }
  }
}

void freeze_programs(const job::SweepDir& sweep, const Path& xrun, bool with_trainer) {
  fs::create_directory(sweep.programs());
  fs::copy_file(xrun, sweep.programs() / "xrun");
  // An installed program finds its libraries beside its own folder.
  const auto libraries_of = [](const Path& program) {
    return program.parent_path().parent_path() / "lib";
  };
  const auto link = [](const Path& folder, const Path& name) {
    if (fs::exists(folder)) fs::create_directory_symlink(folder, name);
  };
  const Path libraries = libraries_of(sweep.programs() / "xrun");
  const auto trainer = with_trainer ? node::find_trainer() : std::nullopt;
  if (!trainer) return link(libraries_of(xrun), libraries);
  fs::copy_file(*trainer, sweep.programs() / job::trainer_program);
  const Path trainers = libraries_of(fs::canonical(*trainer));
  if (trainers == libraries_of(xrun)) return link(trainers, libraries);
  fs::create_directory(libraries);
  link(libraries_of(xrun) / "xrun", libraries / "xrun");
  link(trainers / job::trainer_program, libraries / job::trainer_program);
}

}  // namespace xrun::runner
