#include "runner/sweep/snapshot.hpp"

#include <fmt/format.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "node/program.hpp"
#include "xrun/config/resolve.hpp"

namespace xrun::runner {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t largest_tracked_copy = 1 << 20;  // a larger file is taken for data
constexpr std::size_t most_entries_searched = 200'000;
constexpr std::size_t most_links_above_the_code = 500;

}  // namespace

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
    for (const Path& file : tracked_files(root_)) {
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
