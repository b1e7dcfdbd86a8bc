#include "cli/commands/rm_checkpoints.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "cli/views/table.hpp"
#include "job/checkpoints.hpp"
#include "job/metrics/logs.hpp"
#include "results/best.hpp"
#include "results/disk_size.hpp"
#include "results/metric_kinds.hpp"
#include "runner/driver/driver.hpp"

namespace xrun::cli {
namespace {

struct CheckpointPlan {
  std::map<Path, std::uint64_t> doomed;  // with the size of each
  std::vector<Row> spared;
};

class CheckpointPlanner {
 public:
  CheckpointPlanner(results::RunDatabase& database, const CheckpointRequest& request)
      : database_(database), request_(request), parents_(database.parent_ids()) {}

  // The caller tries to lock the sweep first, so that no job of it is resumed meanwhile.
  CheckpointPlan plan(const job::SweepDir& dir, const Fd& lock) {
    database_.refresh_labels(dir);
    const std::set<int>& jobs = request_.jobs.at(dir.name());
    const std::vector<results::Run> runs = database_.runs(dir.name());
    const bool is_idle = lock && std::ranges::all_of(runs, job::has_ended, &results::Run::status);
    const std::map<int, std::string> best = best_of_sweep(dir, runs);
    for (const results::Run& run : runs) {
      if (!jobs.contains(run.index)) continue;
      std::string reason = reason_to_spare(run, best);
      if (!is_idle) reason = "its sweep is going on, or is read-only";
      if (run.is_imported()) reason = "it was imported, and xrun deletes no original";
      add_run(run, reason);
    }
    return std::exchange(plan_, {});
  }

 private:
  // Returns why each of the best runs is one. A single run is the best of nothing.
  std::map<int, std::string> best_of_sweep(const job::SweepDir& dir,
                                           const std::vector<results::Run>& runs) const {
    const job::SweepManifest manifest = job::read_manifest(dir);
    std::map<int, std::string> best;
    if (manifest.jobs < 2) return best;
    for (const int index : results::best_runs(manifest, runs, request_.by))
      best[index] = "it is its sweep's best";
    if (!best.empty()) return best;
    for (const std::string& metric : metrics_to_go_by(runs)) {
      // Where the name does not say which end is the good one, both are spared.
      const auto guess = results::guess_goal(metric);
      for (const auto goal : {results::Goal::highest, results::Goal::lowest}) {
        if (guess && guess != goal) continue;
        const bool is_highest = goal == results::Goal::highest;
        const std::string by = fmt::format("{}last(`{}`)", is_highest ? "-" : "", metric);
        for (const int index : results::best_runs(manifest, runs, by)) {
          best[index] = fmt::format("it has its sweep's {} {}, so may be its best; --by says which",
                                    is_highest ? "highest" : "lowest", metric);
        }
      }
    }
    return best;
  }

  // Returns the sweep's main metric, and the results that the filter names.
  std::vector<std::string> metrics_to_go_by(const std::vector<results::Run>& runs) const {
    std::vector<results::RunValues> values;
    for (const results::Run& run : runs) {
      if (run.status == job::Status::succeeded) values.emplace_back(run, results::ValueMap());
    }
    std::vector<std::string> metrics;
    for (const results::Column& main : results::main_metric_columns(values, 1))
      metrics.push_back(main.name);
    for (const results::Column& column : request_.filtered) {
      if (column.is_metric() && results::guess_goal(column.name) &&
          !results::is_bookkeeping(column.name))
        metrics.push_back(column.name);
    }
    return metrics;
  }

  std::string reason_to_spare(const results::Run& run,
                              const std::map<int, std::string>& best) const {
    std::error_code gone;
    if (!is_within(weakly_canonical(run.dir, gone), canonical(request_.root, gone)))
      return "a link leads out of the root, where xrun deletes nothing";
    if (request_.is_forced) return "";
    if (!run.tags.empty()) return "it is tagged " + join(run.tags, ", ");
    if (parents_.contains(run.id)) return "it is the parent of another run";
    return best.contains(run.index) ? best.at(run.index) : "";
  }

  void add_run(const results::Run& run, const std::string& reason) {
    const std::vector<job::Checkpoint> checkpoints = job::list_checkpoints({run.dir});
    if (checkpoints.empty()) return;
    if (!reason.empty()) return spare(short_path(run.dir), reason);
    std::vector<Path> logs;
    for (const job::MetricsLog& log : job::find_metrics_logs({run.dir}).logs)
      logs.push_back(run.dir / log.name);
    for (const job::Checkpoint& each : checkpoints) {
      if (each.is_outside && !job::is_only_of({run.dir}, each.path)) {
        spare(short_path(each.path), "it lies outside its run's directory, and may be shared");
      } else if (!each.is_certain) {
        spare(short_path(each.path), "it may be no checkpoint");
      } else {
        doom_all_but(each.path, logs);
      }
    }
  }

  // A folder of checkpoints may hold logs of metrics too, which are a part of the record.
  void doom_all_but(const Path& path, const std::vector<Path>& logs) {
    if (std::ranges::none_of(logs, [&](const Path& log) { return is_within(log, path); })) {
      plan_.doomed[path] = results::size_of_tree(path);
    } else if (!is_symlink(path) && is_directory(path)) {
      for (const auto& entry : std::filesystem::directory_iterator(path))
        doom_all_but(entry.path(), logs);
    }
  }

  void spare(const std::string& what, const std::string& reason) {
    plan_.spared.push_back({{"spared"}, {fmt::format("{}: {}", what, reason)}});
  }

  results::RunDatabase& database_;
  const CheckpointRequest& request_;
  std::set<std::string> parents_;
  CheckpointPlan plan_;
};

}  // namespace

void remove_tree(const Path& path) {
  std::error_code error;
  std::filesystem::remove_all(path, error);
  if (error)
    throw Error(fmt::format("cannot remove all of {}: {}", path.string(), error.message()));
}

void remove_checkpoints(results::RunDatabase& database, const CheckpointRequest& request,
                        const std::function<void(const std::string&)>& ask) {
  std::set<Path> listed;
  std::uint64_t total = 0;
  std::vector<Row> rows;
  std::vector<Row> spared;
  for (CheckpointPlanner planner(database, request); const auto& [sweep, jobs] : request.jobs) {
    const job::SweepDir dir{request.root / sweep};
    CheckpointPlan plan = planner.plan(dir, runner::try_to_lock_sweep(dir));
    for (const auto& [path, bytes] : plan.doomed) {
      rows.push_back({{format_bytes(static_cast<double>(bytes))}, {short_path(path)}});
      listed.insert(path);
      total += bytes;
    }
    std::ranges::move(plan.spared, std::back_inserter(spared));
  }
  std::ranges::move(spared, std::back_inserter(rows));
  write_out(stderr, render_table({}, std::move(rows), Screen()));
  if (listed.empty()) return tell("there is no checkpoint to delete");
  ask(fmt::format("Delete these {} checkpoint(s) of {} for good?", listed.size(),
                  format_bytes(static_cast<double>(total))));

  // While the user thought about it, a run may have been tagged, followed or resumed.
  database.refresh();
  std::size_t deleted = 0;
  total = 0;
  for (CheckpointPlanner planner(database, request); const auto& [sweep, jobs] : request.jobs) {
    const job::SweepDir dir{request.root / sweep};
    const Fd lock = runner::try_to_lock_sweep(dir);
    for (const auto& [path, bytes] : planner.plan(dir, lock).doomed) {
      if (!listed.contains(path)) continue;
      remove_tree(path);
      ++deleted;
      total += bytes;
    }
  }
  if (deleted < listed.size())
    tell(fmt::format("left {} whose runs have changed meanwhile", listed.size() - deleted));
  tell(fmt::format("deleted {} checkpoint(s) of {}", deleted,
                   format_bytes(static_cast<double>(total))));
}

}  // namespace xrun::cli
