#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

// Two ways to keep a series: whole, or as its summary. In both, a point replaces an earlier one of
// the same step, the last value is the one at the highest step, and the extremes leave NaN aside.
namespace xrun::job {

struct SeriesPoint {
  std::int64_t step = 0;
  double value = 0;  // may be NaN or infinite
};

struct SeriesSummary {
  double last = NAN;
  double min = NAN;  // the extremes are NaN only if every value is
  double max = NAN;
  std::int64_t last_step = INT64_MIN;  // stays so while the series is empty
  std::int64_t min_step = 0;
  std::int64_t max_step = 0;
  int repeats = 1;  // how many series this one is the mean of

  static SeriesSummary of(std::span<const SeriesPoint> points);
  bool is_empty() const { return last_step == INT64_MIN; }
  // Returns false if the point replaced the minimum or the maximum. `last` is still right then, but
  // the caller has to find the extremes again from all points.
  bool add(SeriesPoint point);
};

// A series in constant memory. It knows when that was too little.
struct Tally {
  SeriesSummary so_far;
  bool is_exact = true;                   // if not, the points from `went_back_to` on are needed
  std::int64_t went_back_to = INT64_MAX;  // no point below this step has been replaced or dropped

  void put(SeriesPoint point);
  void drop_from(std::int64_t step);
  SeriesSummary summary() const { return so_far; }
};

// A whole series, in memory.
class Series {
 public:
  void put(SeriesPoint point);
  void drop_from(std::int64_t step);
  // Returns the points in order of step. They are valid until the next change.
  std::span<const SeriesPoint> points();
  SeriesSummary summary();

 private:
  std::vector<SeriesPoint> points_;          // in order of step
  std::map<std::int64_t, double> inserted_;  // fall between those, until points() merges them
  // This leaves out the last point, so that a program can replace that one at no cost.
  SeriesSummary earlier_;
  bool is_earlier_exact_ = true;
};

// Returns the mean of some series at each step that any of them has, from the first at which all
// have begun. Each counts with its latest value, so the mean ends in the mean of their last values.
std::vector<SeriesPoint> mean_of(std::vector<std::span<const SeriesPoint>> repeats);

}  // namespace xrun::job
