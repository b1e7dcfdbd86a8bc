#include "results/curves/summaries.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "job/metrics/reader.hpp"
#include "results/curves/curve.hpp"
#include "results/sqlite.hpp"
#include "xrun/error.hpp"

namespace xrun::results {
namespace {

// For some metrics, the step from which their points may have been replaced.
using Doubts = std::map<std::string, std::int64_t, std::less<>>;

// Returns false if the point replaced an extreme, which leaves the summary in doubt.
bool summarise(MetricSummaries& summaries, const job::MetricPoint& point) {
  const double value = point.value;
  const auto found = summaries.find(point.key);
  if (found == summaries.end()) {
    const std::int64_t step = point.step.value_or(0);
    summaries.emplace(point.key, MetricSummary{value, value, value, step, step, step});
    return true;
  }
  MetricSummary& summary = found->second;
  const std::int64_t step = point.step.value_or(step_after(summary.last_step));
  const auto take = [&](double& field, std::int64_t& field_step) {
    field = value;
    field_step = step;
  };
  if (step >= summary.last_step) take(summary.last, summary.last_step);
  if (value < summary.min || std::isnan(summary.min)) take(summary.min, summary.min_step);
  if (value > summary.max || std::isnan(summary.max)) take(summary.max, summary.max_step);
  return std::isnan(summary.min) || ((step != summary.min_step || value == summary.min) &&
                                     (step != summary.max_step || value == summary.max));
}

// The doubtful ends of curves, of which no more is in memory than SQLite's cache holds.
class CurvesOnDisk {
 public:
  explicit CurvesOnDisk(const Doubts& doubts) {
    for (const auto& [key, first_step] : doubts) metrics_.push_back({key, first_step});
    file_.run(
        "PRAGMA journal_mode = OFF; BEGIN;"
        "CREATE TABLE points (step, metric, value, PRIMARY KEY (step, metric)) WITHOUT ROWID");
    put_.emplace(file_, "REPLACE INTO points VALUES (?, ?, ?)");
  }

  // Returns false for a point that is in no doubt. One of a doubtful metric then has its step.
  bool add(job::MetricPoint& point) {
    const auto metric = std::ranges::lower_bound(metrics_, point.key, std::less(), &Metric::key);
    if (metric == metrics_.end() || metric->key != point.key) return false;
    const std::int64_t step = point.step.value_or(step_after(metric->highest.value_or(-1)));
    metric->highest = std::max(metric->highest.value_or(step), step);
    point.step = step;
    if (step < metric->first_step) return false;
    put_->run(step, metric - metrics_.begin(), point.value);
    return true;
  }

  void add_to(MetricSummaries& summaries) {
    for (sqlite::Statement row(file_, "SELECT * FROM points ORDER BY step"); row.next();) {
      const double value = row.is_null(2) ? NAN : row.real(2);  // SQLite has no NaN
      summarise(summaries, {metrics_[row.integer(1)].key, row.integer(0), value});
    }
  }

 private:
  struct Metric {
    std::string key;
    std::int64_t first_step = 0;
    std::optional<std::int64_t> highest;
  };

  std::vector<Metric> metrics_;
  sqlite::Connection file_{""};  // a temporary one, made only when the cache is full
  std::optional<sqlite::Statement> put_;
};

// From the start of the files. A metric that still comes into doubt is then doubted from its start.
void summarise_again(const job::JobDir& dir, Doubts doubts, MetricSummaries& summaries,
                     std::string& cursor) {
  for (bool is_sure = doubts.empty(); !std::exchange(is_sure, true);) {
    summaries.clear();
    CurvesOnDisk curves(doubts);
    job::MetricsReader reader(dir);
    reader.read([&](job::MetricPoint point) {
      if (curves.add(point) || summarise(summaries, point)) return;
      doubts[std::string(point.key)] = INT64_MIN;
      is_sure = false;
    });
    curves.add_to(summaries);
    cursor = reader.cursor();
  }
}

}  // namespace

void update_summaries(const job::JobDir& dir, MetricSummaries& summaries, std::string& cursor) {
  Doubts doubts;  // at first of every metric that goes back to an earlier step
  std::set<std::string, std::less<>> lost_an_extreme;
  job::MetricsReader reader(dir, cursor);
  const auto take = [&](const job::MetricPoint& point) {
    const auto known = summaries.find(point.key);
    const std::int64_t last = known == summaries.end() ? INT64_MIN : known->second.last_step;
    const std::int64_t step = point.step.value_or(step_after(last));
    if (step <= last) {
      std::int64_t& first = doubts.try_emplace(std::string(point.key), step).first->second;
      first = std::min(first, step);
    }
    if (!summarise(summaries, point)) lost_an_extreme.emplace(point.key);
  };
  reader.read(take, [&] { summaries.clear(); });
  cursor = reader.cursor();
  std::erase_if(doubts, [&](const auto& doubt) { return !lost_an_extreme.contains(doubt.first); });
  try {
    summarise_again(dir, std::move(doubts), summaries, cursor);
  } catch (const sqlite::Failure& failure) {
    throw Error(fmt::format(
        "cannot sort its metrics in a temporary file: {}. Set TMPDIR to a folder with room.",
        failure.what()));
  }
}

}  // namespace xrun::results
