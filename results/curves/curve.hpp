#pragma once

#include <span>
#include <string>
#include <vector>

#include "job/metrics/series.hpp"

namespace xrun::results {

using CurvePoint = job::SeriesPoint;

// Reads one metric of a run from its files. A caller that keeps the reader can follow a live run.
class CurveReader {
 public:
  CurveReader(const Path& run_dir, std::string metric);
  // Reads what is new in the files, and returns the whole curve. It is valid until the next call.
  std::span<const CurvePoint> read();

 private:
  job::MetricsReader reader_;
  std::string metric_;
  job::Series series_;
};

// Returns at most `limit` (8 or more) of the points. It keeps both ends, and from each stretch of
// steps the lowest, the highest and one that is not finite, so that no spike is lost.
std::vector<CurvePoint> thin_out(std::span<const CurvePoint> points, std::size_t limit);

}  // namespace xrun::results
