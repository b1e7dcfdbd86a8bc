#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <iostream>
#include <map>
#include <ranges>
#include <set>

#include "base/files.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/run_options.hpp"
#include "cli/views/family_views.hpp"
#include "cli/views/table.hpp"
#include "job/code/snapshot.hpp"
#include "job/sweep.hpp"
#include "results/labels.hpp"
#include "runner/driver/driver.hpp"
#include "xrun/error.hpp"

namespace xrun::cli {
namespace {

namespace fs = std::filesystem;

// Calls `visit` with each file under a folder. It follows no link.
void for_each_file(const Path& folder,
                   const std::function<void(const fs::directory_entry&)>& visit) {
  std::error_code error;
  if (fs::is_symlink(folder, error)) return;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied,
                                         error);
  for (; !error && entry != fs::end(entry); entry.increment(error)) {
    if (std::error_code gone; !entry->is_symlink(gone) && entry->is_regular_file(gone))
      visit(*entry);
  }
}

std::string size_of_tree(const Path& folder) {
  std::uint64_t bytes = 0;
  for_each_file(folder, [&](const fs::directory_entry& file) { bytes += size_of(file.path()); });
  return format_bytes(static_cast<double>(bytes));
}

// Deletes some or all of one sweep's jobs. A symbolic link is removed, and never followed.
class Removal {
 public:
  Removal(results::RunDatabase& database, job::SweepDir dir)
      : database_(database),
        dir_(std::move(dir)),
        size_(job::read_manifest(dir_).jobs),
        records_(dir_, size_),
        labels_(results::read_labels(dir_, size_)),
        kept_(std::ranges::count(labels_, false, &results::Labels::is_removed)) {}

  // Adds one job, or all jobs if there is no index.
  void add(std::optional<int> index) {
    for (int i = index.value_or(0); i <= index.value_or(size_ - 1); ++i) {
      if (!labels_.at(i).is_removed && jobs_.insert(i).second) --kept_;
    }
    for (const results::Run& run : database_.runs(dir_.name(), index)) {
      if (!job::has_ended(run.status)) refuse_live(run.index);
    }
  }

  // Lists what would go, with its size.
  void describe(std::vector<Row>& rows) const {
    if (is_whole()) {
      rows.push_back({{size_of_tree(dir_.path)},
                      {fmt::format("{} ({} run(s))", short_path(dir_.path), jobs_.size())}});
      describe_outputs_in_snapshots(rows);
    }
    for (const int index : jobs_) {
      const std::set<std::string>& tags = labels_[index].tags;
      if (is_whole() && tags.empty()) continue;
      const Path folder = dir_.readable(index).path;
      const std::string remark = fmt::format(" (tagged {})", fmt::join(tags, ", "));
      rows.push_back({{size_of_tree(folder)}, {short_path(folder) + (tags.empty() ? "" : remark)}});
    }
  }

  bool has_tagged_run() const {
    return std::ranges::any_of(jobs_, [this](int index) { return !labels_[index].tags.empty(); });
  }

  std::vector<results::Run> runs() const {
    std::vector<results::Run> all = database_.runs(dir_.name());
    std::erase_if(all, [this](const results::Run& run) { return !jobs_.contains(run.index); });
    return all;
  }

  // Throws unless the jobs may go. Nothing can start them again while the result is held.
  Fd check() {
    Fd lock = runner::try_to_lock_sweep(dir_);
    records_.refresh();
    for (const int index : jobs_) {
      // On a full disk no driver can record the end, so the job's own word counts too.
      const bool has_ended =
          records_[index].outcome || job::read_history(dir_.readable(index)).outcome;
      if (!has_ended || is_locked(dir_.job(index).lease())) refuse_live(index);
      if (!is_whole()) refuse_if_outside_root(dir_.mirror(index).path);
    }
    if (lock && job::read_manifest(dir_).jobs == size_) return lock;
    if (!lock && !is_locked(dir_.lock())) throw Error("cannot write to " + dir_.path.string());
    throw Error(
        fmt::format("sweep {0} is still going on. Try again after 'xrun wait {0}'.", dir_.name()));
  }

  void carry_out() {
    if (const Fd lock = check(); !is_whole()) {
      remove_jobs();
    } else if (!fs::is_symlink(dir_.path)) {
      for (const Path& file : job::files_to_remove_first(dir_)) remove_tree(file);
    }
    // The lock must be closed before this, since NFS keeps a file that is open.
    if (is_whole()) remove_tree(dir_.path);
    database_.refresh_labels(dir_);
  }

  bool is_whole() const { return kept_ == 0; }

 private:
  [[noreturn]] void refuse_live(int index) const {
    throw Error(fmt::format("{0}/{1} has not ended. Stop it with 'xrun cancel {0}/{1}' first.",
                            dir_.name(), index));
  }

  // A job that starts in a copy of the code may write its results there.
  void describe_outputs_in_snapshots(std::vector<Row>& rows) const {
    constexpr std::size_t most_shown = 20;
    const std::vector<Path> outputs = job::outputs_in_snapshots(dir_);
    for (const Path& file : outputs | std::views::take(most_shown)) {
      rows.push_back({{format_bytes(static_cast<double>(size_of(file)))},
                      {short_path(file) + " (written by a job)"}});
    }
    if (outputs.size() > most_shown)
      rows.push_back({{}, {fmt::format("and {} more such files", outputs.size() - most_shown)}});
  }

  void refuse_if_outside_root(const Path& path) const {
    const Path folder = std::filesystem::weakly_canonical(path.parent_path());
    if (is_within(folder, std::filesystem::canonical(dir_.path.parent_path()))) return;
    throw Error(fmt::format("a link in {} leads out of the root, where xrun deletes nothing.",
                            dir_.path.string()));
  }

  // The files go first, since on a full disk that makes the room to record it. The spec stays,
  // since the sweep's jobs are numbered without gaps.
  void remove_jobs() {
    for (const int index : jobs_) {
      remove_tree(dir_.job(index).path);
      remove_tree(dir_.mirror(index).path);
    }
    results::change_labels(dir_, {.jobs = {jobs_.begin(), jobs_.end()}, .removed = true});
    job::SweepLog log(dir_);
    for (const int index : jobs_) {
      job::DriverRecord record = records_[index];
      // No driver resumes a pruned job, or counts it as a failure.
      record.outcome = {job::Status::pruned, true, job::Failure{"removed by 'xrun rm'"}};
      log.record(index, record);
    }
  }

  static void remove_tree(const Path& path) {
    std::error_code error;
    std::filesystem::remove_all(path, error);
    if (error)
      throw Error(fmt::format("cannot remove all of {}: {}", path.string(), error.message()));
  }

  results::RunDatabase& database_;
  job::SweepDir dir_;
  int size_;
  job::SweepState records_;
  std::vector<results::Labels> labels_;
  std::ptrdiff_t kept_;  // how many of the sweep's jobs will be left
  std::set<int> jobs_;
};

// A parent may go together with its children.
void refuse_parents(results::RunDatabase& database,
                    const std::map<std::string, Removal>& removals) {
  const std::set<std::string> parents = database.parent_ids();
  if (parents.empty()) return;
  std::map<std::string, std::string> ids;  // of all that go, by SWEEP/INDEX
  for (const auto& [sweep, removal] : removals) {
    for (const results::Run& run : removal.runs()) ids[run.name()] = run.id;
  }
  for (const auto& [name, id] : ids) {
    if (!parents.contains(id)) continue;
    for (const results::Run& child : database.children_of(id)) {
      if (ids.contains(child.name())) continue;
      throw Error(fmt::format(
          "nothing was deleted, since {} is the parent of {}. --force deletes it all the same.",
          name, given_name(child)));
    }
  }
}

bool user_agrees() {
  write_out(stderr, "Delete these for good, checkpoints included? [y/N] ");
  std::string answer;
  if (!std::getline(std::cin, answer) || ::isatty(STDIN_FILENO) == 0) write_out(stderr, "\n");
  answer = lower_case(trim(answer));
  return answer == "y" || answer == "yes";
}

}  // namespace

int rm_command(Arguments& arguments) {
  RunOptions options;
  std::vector<std::string> names;
  bool is_agreed = false;
  bool is_forced = false;
  arguments.option("RUN", names, "Runs or sweeps");
  arguments.require("RUN");
  arguments.flag("-y,--yes", is_agreed, "Do not ask");
  arguments.flag("--force", is_forced, "Delete tagged runs and the parents of other runs too");
  options.declare_root(arguments);
  if (!arguments.parse()) return exit_success;

  results::RunDatabase& database = options.database();
  std::map<std::string, Removal> removals;
  for (const std::string& name : names) {
    const auto [sweep, index] = database.select(name);
    removals.try_emplace(sweep.name(), database, sweep).first->second.add(index);
  }
  for (auto& [sweep, removal] : removals) removal.check();
  std::vector<Row> rows;
  for (const auto& [sweep, removal] : removals) removal.describe(rows);
  write_out(stderr, render_table({}, std::move(rows), Screen()));
  if (!is_forced && std::ranges::any_of(std::views::values(removals), &Removal::has_tagged_run))
    throw Error("nothing was deleted, since a run is tagged. --force deletes it all the same.");
  if (!is_forced) refuse_parents(database, removals);
  if (!is_agreed && !user_agrees()) throw Error("nothing was deleted. --yes skips the question.");
  for (auto& [sweep, removal] : removals) removal.carry_out();
  if (std::ranges::any_of(std::views::values(removals), &Removal::is_whole))
    job::free_unused_code(options.root());
  tell("deleted");
  return exit_success;
}

}  // namespace xrun::cli
