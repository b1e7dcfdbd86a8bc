#pragma once

#include <cstddef>
#include <list>
#include <mutex>
#include <string>
#include <vector>

#include "results/curves/curve.hpp"
#include "results/run.hpp"

namespace xrun::web {

// The range includes both ends.
struct StepRange {
  std::int64_t first = INT64_MIN;
  std::int64_t last = INT64_MAX;
};

// The points that the page draws for a curve. Their number is bounded, however long the curve is.
struct Drawing {
  std::vector<results::CurvePoint> points;  // thinned out, with every spike kept
  std::vector<results::CurvePoint> means;   // local averages to smooth; empty if none was dropped
};

// Keeps the curves that were last asked for, so that a zoom or an update reads only what is new.
// Its memory is bounded, and any thread may use it.
class CurveCache {
 public:
  // Includes one point beyond each end of the range, so that the line runs to the chart's edges.
  Drawing draw(const results::Run& run, const std::string& metric, StepRange range);

 private:
  struct Entry {
    std::string key;
    results::CurveReader reader;
    std::size_t size = 0;  // in points
  };

  std::span<const results::CurvePoint> read(const results::Run& run, const std::string& metric);

  std::mutex mutex_;
  std::list<Entry> entries_;  // the most recently used first
};

}  // namespace xrun::web
