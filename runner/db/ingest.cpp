#include "runner/db/ingest.hpp"

#include <SQLiteCpp/SQLiteCpp.h>
#include <SQLiteCpp/VariadicBind.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "config/error.hpp"
#include "config/json.hpp"
#include "config/yaml.hpp"
#include "job/spec.hpp"
#include "job/sweep.hpp"
#include "launchers/system/host.hpp"
#include "launchers/system/shell.hpp"
#include "runner/db/column_store.hpp"
#include "runner/db/labels.hpp"
#include "runner/db/run_rows.hpp"
#include "runner/db/summaries.hpp"

namespace xrun::runner {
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

class SweepIngest {
 public:
  SweepIngest(SQLite::Database& db, const job::SweepDir& dir, const job::SweepManifest& manifest,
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
        is_out_of_reach_(::access(dir.path.c_str(), W_OK) != 0 && !job::is_locked(dir.lock())) {}

  void run(Look look, const std::string& stamp) {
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
    SQLite::Statement update(db_, R"(
      UPDATE sweep_rows SET unfinished = ?2, stamp = nullif(?3, ''),
                            (runs, live, succeeded, failed) = (
        SELECT count(*), total(status IN ('queued', 'running')), total(status = 'succeeded'),
               total(status IN ('failed', 'lost'))
        FROM run_rows WHERE sweep = ?1)
      WHERE number = ?1)");
    SQLite::bind(update, number_, unfinished, is_settled_ ? stamp : "");
    update.exec();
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
    const std::uint64_t events_size = job::size_of(dir.events());
    const job::DriverRecord& record = records_[index];
    const job::History history = job::read_history(dir);
    job::Outcome state = job::current_state(record, history);
    // A job's own events may still be on their way, in a copy or through a network's cache.
    const bool is_behind = std::cmp_less(history.attempts.size(), record.attempts);
    reading.is_settled = record.outcome && job::has_ended(state.status) &&
                         (!is_behind || ::access(dir.path.c_str(), F_OK) != 0);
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
    rows_.put(number_, row);
    columns_.change(index, is_known ? &before.run : nullptr, &run);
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
    if (is_final && host == launchers::host_name()) {
      const job::JobDir dir{run.dir};
      if (job::is_locked(dir.lease())) return state;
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
    const RunRow row = rows_.get(number_, index);
    columns_.change(index, &row.run, nullptr);
    rows_.erase(number_, index);
  }

  SQLite::Database& db_;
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

void forget_sweep(SQLite::Database& db, const job::SweepDir& dir) {
  SQLite::Statement statement(db, "DELETE FROM sweep_rows WHERE name = ?");
  statement.bind(1, dir.name());
  statement.exec();
}

// The sweep's number. Deepens the look if files have changed under a sweep that had ended.
std::int64_t find_or_add_sweep(SQLite::Database& db, const job::SweepDir& dir,
                               const job::SweepManifest& manifest, const std::string& stamp,
                               Look& look) {
  if (look.depth != Look::Depth::afresh) {
    SQLite::Statement known(db,
                            "SELECT number, unfinished = 0 AND stamp IS NOT ? AND stamp NOT NULL "
                            "FROM sweep_rows WHERE name = ? AND created = ?");
    SQLite::bind(known, stamp, dir.name(), manifest.created);
    if (known.executeStep()) {
      if (known.getColumn(1).getInt() != 0) look = {Look::Depth::all};
      return known.getColumn(0).getInt64();
    }
  }
  forget_sweep(db, dir);
  SQLite::Statement insert(
      db, "INSERT INTO sweep_rows (name, created, user, host, command) VALUES (?, ?, ?, ?, ?)");
  SQLite::bind(insert, dir.name(), manifest.created, manifest.user, manifest.host,
               launchers::shell_join(manifest.command_line));
  insert.exec();
  return db.getLastInsertRowid();
}

}  // namespace

std::string stamp_of(const job::SweepDir& dir) {
  struct stat folder{};
  ::stat(dir.path.c_str(), &folder);
  return fmt::format("{}.{} {} {}", folder.st_ctim.tv_sec, folder.st_ctim.tv_nsec,
                     job::size_of(dir.events()), job::size_of(dir.labels()));
}

void ingest_sweep(SQLite::Database& db, const job::SweepDir& dir, Look look, const Report& report) {
  try {
    SQLite::Transaction transaction(db, SQLite::TransactionBehavior::IMMEDIATE);
    const std::string stamp = stamp_of(dir);  // first, so that no change can slip behind it
    const job::SweepManifest manifest = job::read_manifest(dir);
    const std::int64_t number = find_or_add_sweep(db, dir, manifest, stamp, look);
    SweepIngest(db, dir, manifest, number, report).run(look, stamp);
    transaction.commit();
  } catch (const Error& error) {
    if (::access(dir.manifest().c_str(), F_OK) == 0) {
      report(fmt::format("left out the sweep {}: {}", dir.name(), error.what()));
    }
    forget_sweep(db, dir);
  }
}

}  // namespace xrun::runner
