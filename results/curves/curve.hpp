#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "job/metrics/reader.hpp"

namespace xrun::results {

struct CurvePoint {
  std::int64_t step = 0;
  double value = 0;  // may be NaN or infinite
};

// A value that was logged with no step comes one after the highest so far.
constexpr std::int64_t step_after(std::int64_t highest) {
  return highest == INT64_MAX ? highest : highest + 1;
}

// One metric's values by step. For one step the later value wins.
class Curve {
 public:
  void add(const job::MetricPoint& point);
  // In order of step. Valid until the next add().
  std::span<const CurvePoint> points();

 private:
  std::vector<CurvePoint> points_;
  std::int64_t highest_step_ = -1;
  bool is_in_order_ = true;
};

// Reads one metric of a run from its files. Keep it to follow a live run.
class CurveReader {
 public:
  CurveReader(const Path& run_dir, std::string metric);
  // Takes in what is new in the files first.
  std::span<const CurvePoint> read();

 private:
  job::MetricsReader reader_;
  std::string metric_;
  Curve curve_;
};

// At most `limit` (8 or more) of the points: both ends, and from each stretch of steps the lowest,
// the highest and one that is not finite. So no spike is lost.
std::vector<CurvePoint> thin_out(std::span<const CurvePoint> points, std::size_t limit);

}  // namespace xrun::results
