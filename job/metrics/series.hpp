#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "job/metrics/reader.hpp"

// The rule that turns the logged points of one key into a series. The index, charts, searches and
// the progress display all take their values from here.
//
// 1. A point that has no step stands one after the highest step so far, or at 0 if it is the first.
// 2. A point replaces an earlier one that has the same step.
// 3. From the step at which a restarted job begins, the earlier attempts' points no longer count.
// 4. The last value is the one at the highest step. The minimum and the maximum leave NaN aside.
namespace xrun::job {

struct SeriesPoint {
  std::int64_t step = 0;
  double value = 0;  // may be NaN or infinite
};

// The last value and the extremes of a series. It takes constant memory.
struct SeriesSummary {
  double last = NAN;
  double min = NAN;  // the extremes are NaN only if every value is
  double max = NAN;
  std::int64_t last_step = INT64_MIN;  // stays so while the series is empty
  std::int64_t min_step = 0;
  std::int64_t max_step = 0;
  int restarts = 0;  // as of the latest point

  // Moves the end of the series back to this point, if it is the first since a restart and its step
  // had been reached. Returns whether it did: the caller then has to find the extremes again.
  bool rewind_for(const MetricPoint& point);
  // Gives a logged point its step in this series.
  SeriesPoint place(const MetricPoint& point) const;
  // Returns false if the point replaced the minimum or the maximum. `last` is still right then, but
  // the caller has to find the extremes again from all points.
  bool add(SeriesPoint point);
};

// A whole series, in memory.
class Series {
 public:
  void add(const MetricPoint& logged);
  std::size_t size() const { return points_.size() + inserted_.size(); }
  // Returns the points in order of step. They are valid until the next add().
  std::span<const SeriesPoint> points();
  SeriesSummary summary();

 private:
  std::vector<SeriesPoint> points_;          // in order of step
  std::map<std::int64_t, double> inserted_;  // fall between those, until points() merges them
  // This leaves out the last point, so that a program can replace that one at no cost.
  SeriesSummary earlier_;
  bool is_earlier_exact_ = true;
  int restarts_ = 0;
};

}  // namespace xrun::job
