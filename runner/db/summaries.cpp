#include "runner/db/summaries.hpp"

#include <cmath>
#include <optional>
#include <set>

#include "job/metrics.hpp"
#include "runner/db/curve.hpp"

namespace xrun::runner {
namespace {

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

}  // namespace

void update_summaries(const job::JobDir& dir, MetricSummaries& summaries, std::string& cursor) {
  std::set<std::string, std::less<>> in_doubt;
  for (;;) {
    std::map<std::string, Curve, std::less<>> curves;
    for (const std::string& key : in_doubt) curves[key];
    job::MetricsReader reader(dir, cursor);
    reader.read([&](const job::MetricPoint& point) {
      if (const auto curve = curves.find(point.key); curve != curves.end()) {
        curve->second.add(point);
      } else if (!summarise(summaries, point) && !in_doubt.contains(point.key)) {
        in_doubt.emplace(point.key);
      }
    });
    if (in_doubt.size() == curves.size()) {
      for (auto& [key, curve] : curves) {
        for (const CurvePoint point : curve.points()) {
          summarise(summaries, {key, point.step, point.value});
        }
      }
      cursor = reader.cursor();
      return;
    }
    summaries.clear();
    cursor.clear();
  }
}

}  // namespace xrun::runner
