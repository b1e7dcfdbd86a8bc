#include "results/curves/summaries.hpp"

#include <SQLiteCpp/Database.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "xrun/error.hpp"

namespace xrun::results {
namespace {

// One metric's summary, while the files are being read.
struct Tally {
  job::SeriesSummary summary;
  bool is_exact = true;                   // false once a point may have replaced an extreme
  std::int64_t went_back_to = INT64_MAX;  // no point below this step has been replaced

  void add(job::SeriesPoint point) {
    if (point.step <= summary.last_step) went_back_to = std::min(went_back_to, point.step);
    if (!summary.add(point)) is_exact = false;
  }
};

// Reads all points. Those of a metric in `spill_from`, from that step on, go through a temporary
// table, which keeps the later point of each step. SQLite holds only its cache in memory.
job::ByKey<Tally> tally_all(job::MetricsReader& reader,
                            const job::ByKey<std::int64_t>& spill_from) try {
  SQLite::Database file("", SQLite::OPEN_READWRITE);
  file.exec(
      "PRAGMA journal_mode = OFF; BEGIN;"
      "CREATE TABLE points (step, key, value, PRIMARY KEY (step, key)) WITHOUT ROWID");
  SQLite::Statement put(file, "REPLACE INTO points VALUES (?, ?, ?)");
  SQLite::Statement drop(file, "DELETE FROM points WHERE step >= ? AND key = ?");
  job::ByKey<Tally> tallies;
  reader.read([&](const job::MetricPoint& logged) {
    Tally& tally = job::entry_of(tallies, logged.key);
    job::SeriesPoint point = tally.summary.place(logged);
    const auto spilled = spill_from.find(logged.key);
    const bool spills = spilled != spill_from.end() && point.step >= spilled->second;
    const bool rewinds = tally.summary.rewind_for(logged);
    if (rewinds && !spills) tally.is_exact = false;
    if (rewinds && spills) {
      drop.bind(1, point.step);
      drop.bindNoCopy(2, spilled->first);
      drop.exec();
      drop.reset();
    }
    if (spills) {
      put.bind(1, point.step);
      put.bindNoCopy(2, spilled->first);
      put.bind(3, std::exchange(point.value, NAN));  // for now, the tally takes only the step
      put.exec();
      put.reset();
    }
    tally.add(point);
  });
  for (SQLite::Statement row(file, "SELECT * FROM points ORDER BY step"); row.executeStep();) {
    const double value = row.isColumnNull(2) ? NAN : row.getColumn(2).getDouble();  // NaN is null
    tallies.at(row.getColumn(1).getString()).add({row.getColumn(0).getInt64(), value});
  }
  return tallies;
} catch (const SQLite::Exception& failure) {
  throw Error(fmt::format(
      "cannot sort its metrics in a temporary file: {}. Set TMPDIR to a folder with room.",
      failure.what()));
}

}  // namespace

void update_summaries(const job::JobDir& dir, MetricSummaries& summaries, std::string& cursor) {
  job::ByKey<Tally> tallies;
  for (const auto& [key, known] : summaries) tallies[key].summary = known;
  job::MetricsReader reader(dir, cursor);
  const auto take = [&](const job::MetricPoint& logged) {
    Tally& tally = job::entry_of(tallies, logged.key);
    if (tally.summary.rewind_for(logged)) tally.is_exact = false;
    tally.add(tally.summary.place(logged));
  };
  reader.read(take, [&] { tallies.clear(); });

  // A second round is needed if the points before the cursor went further back than the new ones.
  job::ByKey<std::int64_t> spill_from;
  while (!std::ranges::all_of(tallies, [](const auto& entry) { return entry.second.is_exact; })) {
    for (const auto& [key, tally] : tallies) {
      if (!tally.is_exact) spill_from[key] = tally.went_back_to;
    }
    reader = job::MetricsReader(dir);
    tallies = tally_all(reader, spill_from);
  }

  cursor = reader.cursor();
  summaries.clear();
  for (const auto& [key, tally] : tallies) summaries[key] = tally.summary;
}

}  // namespace xrun::results
