#include "results/import/find.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "base/terminal.hpp"
#include "base/text.hpp"
#include "job/checkpoints.hpp"
#include "results/import/settings.hpp"
#include "xrun/error.hpp"

namespace xrun::results {
namespace {

namespace fs = std::filesystem;
using Tool = job::ForeignRun::Tool;

bool is_own_sweep(const Path& folder) {
  std::error_code absent;
  return exists(job::SweepDir{folder}.manifest(), absent) &&
         exists(job::SweepDir{folder}.specs(), absent);
}

bool is_of_own_run(const Path& log_folder) {
  return std::ranges::any_of(job::writers_of(log_folder), [](const Path& dir) {
    std::error_code removed;
    return exists(dir, removed);
  });
}

Path folder_of_sweep(const job::ForeignRun& run) {
  if (run.tool == Tool::lightning) return run.folder.parent_path();
  for (Path above = run.folder.parent_path(); above.has_relative_path();
       above = above.parent_path()) {
    if (std::error_code absent; exists(above / "multirun.yaml", absent)) return above;
  }
  return run.folder;
}

class RunSearch {
 public:
  explicit RunSearch(const std::function<void(const std::string&)>& report) : report_(report) {}

  // Returns how many runs there are, including those that an earlier call has found.
  std::size_t search(const Path& folder) {
    count_ = 0;
    std::optional<job::ForeignRun> around;
    for (Path above = folder.parent_path(); above.has_relative_path();
         above = above.parent_path()) {
      if (is_own_sweep(above)) return 0;
      if (const auto run = run_at(above); !around && run && run->tool == Tool::hydra) around = run;
    }
    visit(folder, around ? &*around : nullptr);
    return count_;
  }

  ForeignSweeps finish() && {
    for (auto& [folder, runs] : sweeps_) {
      std::ranges::sort(runs, [](const job::ForeignRun& a, const job::ForeignRun& b) {
        return ::strverscmp(a.folder.c_str(), b.folder.c_str()) < 0;
      });
    }
    return std::move(sweeps_);
  }

 private:
  // With `hydra.run.dir=.` a project's own folder looks like a run, and all its runs lie within.
  static std::optional<job::ForeignRun> run_at(const Path& folder) {
    const auto run = job::ForeignRun::at(folder);
    return run && run->tool == Tool::hydra && is_projects_folder(*run) ? std::nullopt : run;
  }

  // What Lightning has logged within a Hydra run is a part of that run.
  void visit(const Path& folder, const job::ForeignRun* around) {
    if (is_own_sweep(folder)) return;
    const auto run = run_at(folder);
    if (run && is_of_own_run(folder)) return void(++count_);
    if (run && run->tool == Tool::lightning) return add(around != nullptr ? *around : *run);
    if (run) add(*run);
    std::error_code error;
    for (fs::directory_iterator entry(folder, error); !error && entry != fs::end(entry);
         entry.increment(error)) {
      std::error_code gone;
      if (!entry->is_symlink(gone) && entry->is_directory(gone) &&
          !entry->path().filename().string().starts_with('.'))
        visit(entry->path(), run ? &*run : around);
    }
    if (error) report_(fmt::format("cannot look into {}: {}", short_path(folder), error.message()));
  }

  void add(const job::ForeignRun& run) {
    ++count_;
    if (seen_.insert(run.folder).second) sweeps_[folder_of_sweep(run)].push_back(run);
  }

  const std::function<void(const std::string&)>& report_;
  ForeignSweeps sweeps_;
  std::set<Path> seen_;
  std::size_t count_ = 0;
};

}  // namespace

ForeignSweeps find_foreign_runs(std::span<const Path> folders,
                                const std::function<void(const std::string&)>& report) {
  RunSearch search(report);
  std::size_t found = 0;
  std::vector<std::string> empty;
  for (const Path& given : folders) {
    std::error_code error;
    const Path folder = canonical(given, error);
    if (error || !is_directory(folder, error)) {
      throw UsageError(fmt::format(
          "cannot import {}: {}. Name a folder such as outputs/, multirun/ or lightning_logs/.",
          given.string(), error ? error.message() : "it is no folder"));
    }
    const std::size_t count = search.search(folder);
    found += count;
    if (count == 0) empty.push_back(given.string());
  }
  if (found == 0) {
    throw UsageError(fmt::format(
        "there is no run to import in {}. A run of Hydra's has a folder .hydra, and one of "
        "Lightning's is a folder such as version_0. xrun's own runs need no import: give --root.",
        join(empty, " or ")));
  }
  for (const std::string& name : empty) report(fmt::format("there is no run in {}", name));
  return std::move(search).finish();
}

}  // namespace xrun::results
