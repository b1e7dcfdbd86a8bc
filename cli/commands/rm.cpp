#include <fmt/format.h>
#include <unistd.h>

#include <iostream>
#include <map>
#include <set>

#include "base/files.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/run_options.hpp"
#include "job/sweep.hpp"
#include "results/labels.hpp"
#include "runner/driver/driver.hpp"
#include "runner/sweep/code.hpp"
#include "xrun/error.hpp"

namespace xrun::cli {
namespace {

// Deletes some or all of one sweep's jobs. A symbolic link is removed, and never followed.
class Removal {
 public:
  Removal(results::RunDatabase& database, job::SweepDir dir)
      : database_(database), dir_(std::move(dir)) {}

  // Adds one job, or all jobs if there is no index.
  void add(std::optional<int> index) {
    const auto labels = results::read_labels(dir_, job::read_manifest(dir_).jobs);
    is_whole_ = true;
    for (int i = 0; const results::Labels& each : labels) {
      if (!each.is_removed && index.value_or(i) == i) jobs_.insert(i);
      is_whole_ = is_whole_ && (each.is_removed || jobs_.contains(i));
      ++i;
    }
  }

  std::string describe() const {
    if (is_whole_) return fmt::format("{} ({} run(s))\n", short_path(dir_.path), jobs_.size());
    std::string text;
    for (const int index : jobs_) text += short_path(dir_.job(index).path) + '\n';
    return text;
  }

  // Throws unless the jobs may go. Nothing can start them again while the result is held.
  Fd check() {
    Fd lock = runner::try_to_lock_sweep(dir_);
    database_.refresh(dir_);
    std::set<int> alive;
    for (const results::Run& run : database_.runs(dir_.name())) {
      if (!job::has_ended(run.status)) alive.insert(run.index);
    }
    const job::SweepState records = read_records();
    for (const int index : jobs_) {
      if (alive.contains(index) || !records[index].outcome || is_locked(dir_.job(index).lease())) {
        throw Error(fmt::format("{0}/{1} has not ended. Stop it with 'xrun cancel {0}/{1}' first.",
                                dir_.name(), index));
      }
      if (!is_whole_) refuse_if_outside_root(dir_.mirror(index).path);
    }
    if (lock) return lock;
    if (!is_locked(dir_.lock())) throw Error("cannot write to " + dir_.path.string());
    throw Error(
        fmt::format("sweep {0} is still going on. Try again after 'xrun wait {0}'.", dir_.name()));
  }

  void carry_out() {
    if (const Fd lock = check(); !is_whole_) {
      remove_jobs();
    } else if (!std::filesystem::is_symlink(dir_.path)) {
      for (const Path& file : job::files_to_remove_first(dir_)) remove_tree(file);
    }
    // The lock must be closed before this, since NFS keeps a file that is open.
    if (is_whole_) remove_tree(dir_.path);
    database_.refresh(dir_);
  }

 private:
  job::SweepState read_records() const {
    job::SweepState records(dir_, job::read_manifest(dir_).jobs);
    records.refresh();
    return records;
  }

  void refuse_if_outside_root(const Path& path) const {
    const Path folder = std::filesystem::weakly_canonical(path.parent_path());
    if (runner::is_within(folder, std::filesystem::canonical(dir_.path.parent_path()))) return;
    throw Error(fmt::format("a link in {} leads out of the root, where xrun deletes nothing.",
                            dir_.path.string()));
  }

  // The spec stays, since the sweep's jobs are numbered without gaps.
  void remove_jobs() {
    const job::SweepState records = read_records();
    job::SweepLog log(dir_);
    for (const int index : jobs_) {
      job::DriverRecord record = records[index];
      // No driver resumes a pruned job, or counts it as a failure.
      record.outcome = {job::Status::pruned, true, job::Failure{"removed by 'xrun rm'"}};
      log.record(index, record);
    }
    results::change_labels(dir_, {.jobs = {jobs_.begin(), jobs_.end()}, .removed = true});
    for (const int index : jobs_) {
      remove_tree(dir_.job(index).path);
      remove_tree(dir_.mirror(index).path);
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
  std::set<int> jobs_;
  bool is_whole_ = false;
};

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
  arguments.option("RUN", names, "Runs or sweeps");
  arguments.require("RUN");
  arguments.flag("-y,--yes", is_agreed, "Do not ask");
  options.declare_root(arguments);
  if (!arguments.parse()) return exit_success;

  results::RunDatabase& database = options.database();
  std::map<std::string, Removal> removals;
  for (const std::string& name : names) {
    const auto [sweep, index] = database.select(name);
    removals.try_emplace(sweep.name(), database, sweep).first->second.add(index);
  }
  for (auto& [sweep, removal] : removals) removal.check();
  for (auto& [sweep, removal] : removals) write_out(stderr, printable(removal.describe(), true));
  if (!is_agreed && !user_agrees()) throw Error("nothing was deleted. --yes skips the question.");
  for (auto& [sweep, removal] : removals) removal.carry_out();
  tell("deleted");
  return exit_success;
}

}  // namespace xrun::cli
