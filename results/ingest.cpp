#include "results/ingest.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ctime>
#include <utility>

#include "base/files.hpp"
#include "base/host.hpp"
#include "base/shell.hpp"
#include "job/metrics/reader.hpp"
#include "job/sweep.hpp"
#include "results/changes.hpp"
#include "results/column_store.hpp"
#include "results/curves/summaries.hpp"
#include "results/labels.hpp"
#include "results/run_rows.hpp"
#include "xrun/config/json.hpp"
#include "xrun/config/yaml.hpp"
#include "xrun/error.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::results {
namespace {

using Report = std::function<void(const std::string&)>;

RunRow row_from_spec(const job::SweepDir& sweep, int index) {
  job::JobSpec spec = job::read_spec(sweep.spec(index));
  return {{.id = spec.id,
           .sweep = sweep.name(),
           .index = index,
           .launcher = spec.launcher,
           .overrides = std::move(spec.overrides),
           .swept = std::move(spec.swept),
           .config = config::to_json(config::parse_yaml(spec.config, sweep.spec(index).string())),
           .commit = spec.code.commit},
          spec.fingerprint};
}

void set_state(Run& run, const job::Outcome& state, const job::History& history) {
  const job::Attempt last = history.attempts.empty() ? job::Attempt() : history.attempts.back();
  run.status = state.status;
  run.failure = state.failure;
  run.exit_code = state.exit_code();
  run.attempts = static_cast<int>(history.attempts.size());
  run.ranks = last.ranks;
  run.started = run.attempts > 0 ? std::optional(history.attempts.front().started) : std::nullopt;
  run.ended = job::has_ended(state.status) ? last.ended : std::nullopt;
}

// Not for ever, since a user may have deleted the files, or left them out of a copy.
bool awaits_metrics(const job::JobDir& dir, const job::History& history) {
  constexpr std::time_t longest_wait = 3600;
  struct stat events{};
  return size_of(dir.metrics()) < history.metrics_bytes &&
         ::stat(dir.events().c_str(), &events) == 0 &&
         std::time(nullptr) - events.st_ctime < longest_wait &&
         job::size_of_metrics(dir) < history.metrics_bytes;
}

class SweepIngest {
 public:
  SweepIngest(sqlite::Connection& db, const job::SweepDir& dir, const job::SweepManifest& manifest,
              std::int64_t number, const Report& report)
      : db_(db),
        dir_(dir),
        manifest_(manifest),
        number_(number),
        report_(report),
        records_(dir, manifest.jobs),
        labels_(read_labels(dir, manifest.jobs)),
        rows_(db, dir.path.parent_path()),
        columns_(db, number),
        is_out_of_reach_(::access(dir.path.c_str(), W_OK) != 0 && !is_locked(dir.lock())) {}

  void run(Look look, const Stamp& stamp) {
    std::vector<int> revisions(manifest_.jobs);
    for (const int index : records_.refresh()) ++revisions[index];
    int unfinished = 0;
    for (int index = 0; index < manifest_.jobs; ++index) {
      unfinished += records_[index].outcome ? 0 : 1;
    }
    for (int index = 0; index < manifest_.jobs; ++index) {
      const bool is_deep = look.depth != Look::Depth::news && look.only.value_or(index) == index;
      try {
        take(index, revisions[index] + labels_[index].changes, is_deep);
      } catch (const Error& error) {
        report_(fmt::format("left out the run {}/{}: {}", dir_.name(), index, error.what()));
        is_settled_ = false;
        forget(index);
      }
    }
    columns_.save();
    sqlite::Statement update(db_, R"(
      UPDATE sweep_rows SET unfinished = ?2, stamp = ?3,
                            (runs, live, succeeded, failed) = (
        SELECT count(*), total(status IN ('queued', 'running')), total(status = 'succeeded'),
               total(status IN ('failed', 'lost'))
        FROM run_rows WHERE sweep = ?1)
      WHERE number = ?1)");
    update.run(number_, unfinished, is_settled_ ? std::optional(stamp.blob()) : std::nullopt);
  }

 private:
  void take(int index, int revision, bool is_deep) {
    if (labels_[index].is_removed) return forget(index);
    const auto known = rows_.reading(number_, index);
    if (!known || !known->is_settled || known->revision != revision || is_deep) {
      read(index, revision, known.has_value());
    }
  }

  void read(int index, int revision, bool is_known) {
    const RunRow before = is_known ? rows_.get(number_, index) : row_from_spec(dir_, index);
    RunRow row = before;
    auto& [run, fingerprint, reading] = row;
    const job::JobDir dir = dir_.readable(index);
    if (std::exchange(run.dir, dir.path) != dir.path) {
      run.summaries.clear();
      reading.cursor.clear();
    }

    // In this order, since a job writes its metrics before it says that it has ended.
    const std::uint64_t events_size = size_of(dir.events());
    const job::DriverRecord& record = records_[index];
    const job::History history = job::read_history(dir);
    job::Outcome state = job::current_state(record, history);
    // A job's own files may still be on their way, in a copy or through a network's cache.
    const bool lacks_events = std::cmp_less(history.attempts.size(), record.attempts) &&
                              ::access(dir.path.c_str(), F_OK) == 0;
    const bool lacks_metrics = dir.path == dir_.job(index).path && awaits_metrics(dir, history);
    reading.is_settled =
        record.outcome && job::has_ended(state.status) && !lacks_events && !lacks_metrics;
    if (!job::has_ended(state.status)) state = state_without_driver(run, state, history);
    update_summaries(dir, run.summaries, reading.cursor);

    is_settled_ = is_settled_ && reading.is_settled;
    reading.revision = revision;
    reading.stamp = fmt::format("{} {} {} {}", revision, events_size, reading.is_settled,
                                job::status_name(state.status));
    if (reading.stamp == before.reading.stamp && reading.cursor == before.reading.cursor &&
        run.dir == before.run.dir) {
      return;
    }
    set_state(run, state, history);
    run.tags.assign(labels_[index].tags.begin(), labels_[index].tags.end());
    run.note = labels_[index].note;
    const RunValues values(run);
    columns_.change(index, is_known ? rows_.values(number_, index) : RunValues(), values);
    rows_.put(number_, row, values);
  }

  // No driver will record the end of a job that was run again by hand, or of one whose sweep this
  // user cannot write to. Under this kernel, the lock on its lease tells whether it is alive.
  job::Outcome state_without_driver(const Run& run, const job::Outcome& state,
                                    const job::History& history) {
    const bool is_by_hand = records_[run.index].outcome.has_value();
    if (!is_by_hand && !is_out_of_reach_) return state;
    const bool has_ranks = !history.attempts.empty() && !history.attempts.back().ranks.empty();
    const std::string& host = has_ranks ? history.attempts.back().ranks[0].host : manifest_.host;
    const bool is_final = is_by_hand || run.launcher == "local";  // no scheduler starts it again
    if (is_final && host == host_name()) {
      const job::JobDir dir{run.dir};
      if (is_locked(dir.lease())) return state;
      return job::read_history(dir).outcome.value_or(
          job::Outcome{job::Status::lost, true, job::Failure{"it ended and left no word of how"}});
    }
    if (is_by_hand) return history.outcome.value_or(state);
    report_(fmt::format("sweep {} is read-only, so its unfinished jobs are shown as last recorded",
                        dir_.name()));
    return state;
  }

  void forget(int index) {
    if (!rows_.reading(number_, index)) return;
    columns_.change(index, rows_.values(number_, index), {});
    rows_.erase(number_, index);
  }

  sqlite::Connection& db_;
  const job::SweepDir& dir_;
  const job::SweepManifest& manifest_;
  std::int64_t number_;
  const Report& report_;
  job::SweepState records_;
  std::vector<Labels> labels_;
  RunRows rows_;
  ColumnWriter columns_;
  bool is_out_of_reach_;  // it has no driver, and this user cannot become one
  bool is_settled_ = true;
};

void forget_sweep(sqlite::Connection& db, const job::SweepDir& dir) {
  sqlite::Statement remove(db, "DELETE FROM sweep_rows WHERE name = ? RETURNING 1");
  if (!remove.start(dir.name()).next()) return;
  remove.next();
  drop_unused_columns(db);
}

// The sweep's number. Deepens the look if files have changed under a sweep that had ended.
std::int64_t find_or_add_sweep(sqlite::Connection& db, const job::SweepDir& dir,
                               const job::SweepManifest& manifest, const Stamp& stamp, Look& look) {
  if (look.depth != Look::Depth::afresh) {
    sqlite::Statement known(db,
                            "SELECT number, unfinished = 0 AND stamp IS NOT ? AND stamp NOT NULL "
                            "FROM sweep_rows WHERE name = ? AND created = ?");
    if (known.start(stamp.blob(), dir.name(), manifest.created).next()) {
      if (known.integer(1) != 0) look = {Look::Depth::all};
      return known.integer(0);
    }
  }
  forget_sweep(db, dir);
  sqlite::Statement insert(db,
                           "INSERT INTO sweep_rows (name, created, user, host, command) "
                           "VALUES (?, ?, ?, ?, ?) RETURNING number");
  insert.start(dir.name(), manifest.created, manifest.user, manifest.host,
               shell_join(manifest.command_line));
  insert.next();
  return insert.integer(0);
}

}  // namespace

void ingest_sweep(sqlite::Connection& db, const job::SweepDir& dir, Look look,
                  const Report& report) {
  db.run("PRAGMA cache_size = 2000");  // changes that outgrow it keep readers out until the end
  try {
    sqlite::Transaction transaction(db, sqlite::Transaction::Purpose::writing);
    const Stamp stamp = stamp_of(dir);  // first, so that no change can slip behind it
    const job::SweepManifest manifest = job::read_manifest(dir);
    const std::int64_t number = find_or_add_sweep(db, dir, manifest, stamp, look);
    SweepIngest(db, dir, manifest, number, report).run(look, stamp);
    transaction.commit();
  } catch (const Error& error) {
    if (may_be_a_sweep(dir)) {
      report(fmt::format("left out the sweep {}: {}", dir.name(), error.what()));
    }
    forget_sweep(db, dir);
  }
}

}  // namespace xrun::results
