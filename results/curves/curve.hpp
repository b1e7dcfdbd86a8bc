#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "job/metrics/reader.hpp"
#include "job/metrics/series_set.hpp"

namespace xrun::results {

using CurvePoint = job::SeriesPoint;

// Returns the keys that these metrics may stand for, since a name is a key, or a folder and a key.
std::set<std::string, std::less<>> keys_behind(const std::vector<std::string>& metrics);

// Reads some metrics of a run from its files. A caller that keeps the reader can follow a live run.
class CurveReader {
 public:
  CurveReader(const Path& run_dir, const std::vector<std::string>& metrics);

  // Reads what is new in the files, and says whether there was anything.
  bool update();
  // Returns the whole curve of one of the metrics. It is valid until the next call of either.
  std::span<const CurvePoint> points(const std::string& metric);
  // Returns some names that the run has. A key that it was not asked for stands for all its series.
  std::vector<std::string> some_names(std::size_t most) const;

 private:
  // Keeps the points of a series only if one of the metrics may stand for it.
  struct Store {
    std::optional<job::Series> series;

    void put(CurvePoint point) {
      if (series) series->put(point);
    }
    void drop_from(std::int64_t step) {
      if (series) series->drop_from(step);
    }
    job::SeriesSummary summary() { return series ? series->summary() : job::SeriesSummary(); }
  };

  job::MetricsReader reader_;
  job::SeriesSet<Store> series_;
  job::ByKey<std::vector<Store*>> named_;
  std::vector<CurvePoint> mean_;
};

// Returns at most `limit` (8 or more) of the points. It keeps both ends, and from each stretch of
// steps the lowest, the highest and one that is not finite, so that no spike is lost.
std::vector<CurvePoint> thin_out(std::span<const CurvePoint> points, std::size_t limit);

}  // namespace xrun::results
