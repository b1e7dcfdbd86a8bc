#include "results/ingest.hpp"

#include <SQLiteCpp/Database.h>
#include <SQLiteCpp/ExecuteMany.h>
#include <fmt/format.h>

#include <deque>
#include <future>
#include <ranges>
#include <set>

#include "base/shell.hpp"
#include "job/secrets.hpp"
#include "results/changes.hpp"
#include "results/run_rows.hpp"
#include "results/value_rows.hpp"

namespace xrun::results {
namespace {

using Report = std::function<void(const std::string&)>;

// Updates the rows of one sweep's runs.
class SweepIngest {
 public:
  SweepIngest(SQLite::Database& db, std::int64_t sweep, RunRows& rows, const Report& report)
      : db_(db), sweep_(sweep), rows_(rows), values_(db, sweep), report_(report) {}

  void run(const SweepReader& reader, int jobs, Rescan rescan, const std::string& stamp) {
    std::set<int> up_to_date;
    SQLite::Statement known(
        db_,
        "SELECT [index], number, iif(settled, revision, -1) FROM run_rows WHERE sweep_number = ?");
    for (known.bind(1, sweep_); known.executeStep();) {
      const int index = known.getColumn(0).getInt();
      if (index < 0 || index >= jobs) continue;
      numbers_[index] = known.getColumn(1).getInt64();
      if (known.getColumn(2).getInt() == reader.revision(index)) up_to_date.insert(index);
    }
    std::vector<int> due;
    int unfinished = 0;
    for (int index = 0; index < jobs; ++index) {
      unfinished += reader.is_finished(index) ? 0 : 1;
      const bool is_forced =
          rescan.depth > Rescan::Depth::changed && rescan.only.value_or(index) == index;
      if (reader.is_removed(index)) {
        rows_.erase(numbers_[index]);
      } else if (is_forced || !up_to_date.contains(index)) {
        due.push_back(index);
      }
    }
    read_and_store(reader, due);
    SQLite::execute_many(db_, R"(
      UPDATE sweep_rows SET unfinished = ?2, stamp = ?3, (runs, live, succeeded, failed) = (
        SELECT count(*), total(status IN ('queued', 'running')), total(status = 'succeeded'),
               total(status IN ('failed', 'lost'))
        FROM run_rows WHERE sweep_number = ?1)
      WHERE number = ?1)",
                         std::tuple(sweep_, unfinished, is_settled_ ? stamp : ""));
  }

 private:
  // Other threads read the files of a few batches of jobs, while this one stores the batch before.
  void read_and_store(const SweepReader& reader, std::span<const int> due) {
    constexpr std::size_t batch_size = 10;
    constexpr std::size_t most_threads = 4;
    // Given both policies, std::async reads on this thread if it cannot start another.
    const auto policy = due.size() > batch_size ? std::launch::async | std::launch::deferred
                                                : std::launch::deferred;
    const auto read_batch = [&reader](std::vector<RunUpdate> batch) {
      for (RunUpdate& update : batch) reader.read(update);
      return batch;
    };
    std::deque<std::future<std::vector<RunUpdate>>> reading;
    while (!due.empty() || !reading.empty()) {
      while (!due.empty() && reading.size() < most_threads) {
        std::vector<RunUpdate> batch;
        for (const int index : due.first(std::min(due.size(), batch_size))) {
          RunUpdate& update = batch.emplace_back(RunUpdate{index});
          if (numbers_[index] != 0) update.row = rows_.get(numbers_[index]);
        }
        due = due.subspan(batch.size());
        reading.push_back(std::async(policy, read_batch, std::move(batch)));
      }
      for (RunUpdate& update : reading.front().get()) store(update);
      reading.pop_front();
    }
  }

  void store(RunUpdate& update) {
    if (!update.notice.empty()) report_(update.notice);
    is_settled_ = is_settled_ && update.row && update.row->state.is_settled;
    if (update.row && !update.values) return;
    const std::int64_t number = numbers_[update.index];
    if (number != 0) rows_.erase(number);
    if (!update.row) return;
    values_.add(rows_.insert(number, sweep_, std::move(*update.row)), *update.values);
  }

  SQLite::Database& db_;
  std::int64_t sweep_;
  RunRows& rows_;
  ValueWriter values_;
  const Report& report_;
  std::map<int, std::int64_t> numbers_;  // of each job's row before this ingest, or 0
  bool is_settled_ = true;
};

void forget_sweep(SQLite::Database& db, const job::SweepDir& dir) {
  SQLite::execute_many(db, "DELETE FROM sweep_rows WHERE name = ?", dir.name());
}

// Returns the sweep's number. If files have changed in a sweep that had ended, this widens `rescan`
// to all of its jobs.
std::int64_t find_or_add_sweep(SQLite::Database& db, const job::SweepDir& dir,
                               const job::SweepManifest& manifest, const std::string& stamp,
                               Rescan& rescan) {
  SQLite::Statement known(db,
                          "SELECT number, unfinished = 0 AND stamp NOT IN (?, '') "
                          "FROM sweep_rows WHERE name = ? AND created = ?");
  SQLite::bind(known, stamp, dir.name(), manifest.created);
  if (rescan.depth != Rescan::Depth::scratch && known.executeStep()) {
    if (known.getColumn(1).getInt() != 0 && rescan.depth != Rescan::Depth::labels)
      rescan = {Rescan::Depth::all};
    return known.getColumn(0).getInt64();
  }
  forget_sweep(db, dir);
  SQLite::execute_many(
      db, "INSERT INTO sweep_rows (name, created, user, host, command) VALUES (?, ?, ?, ?, ?)",
      std::tuple(dir.name(), manifest.created, manifest.user, manifest.host,
                 shell_join(job::masked_command_line(manifest.command_line))));
  return db.getLastInsertRowid();
}

}  // namespace

void ingest_sweeps(SQLite::Database& db, std::span<const job::SweepDir> dirs, Rescan rescan,
                   const Report& report) {
  constexpr std::size_t sweeps_a_commit = 16;
  if (dirs.empty()) return;
  db.exec("PRAGMA cache_size = 2000");  // changes that outgrow it keep readers out until the commit
  RunRows rows(db, dirs.front().path.parent_path());
  ConfigCache configs;
  for (std::size_t first = 0; first < dirs.size(); first += sweeps_a_commit) {
    SQLite::Transaction transaction(db, SQLite::TransactionBehavior::IMMEDIATE);
    for (const job::SweepDir& dir :
         dirs | std::views::drop(first) | std::views::take(sweeps_a_commit)) {
      try {
        // The stamp is taken before anything is read, so that the next command sees any later
        // change.
        const std::string stamp = stamp_of(dir);
        const job::SweepManifest manifest = job::read_manifest(dir);
        Rescan own = rescan;
        const std::int64_t number = find_or_add_sweep(db, dir, manifest, stamp, own);
        SweepIngest(db, number, rows, report)
            .run({dir, manifest, configs}, manifest.jobs, own, stamp);
      } catch (const Error& error) {
        if (may_be_a_sweep(dir)) {
          report(fmt::format("left out the sweep {}: {}", dir.name(), error.what()));
        }
        forget_sweep(db, dir);
      }
    }
    transaction.commit();
  }
}

}  // namespace xrun::results
