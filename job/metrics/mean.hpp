#pragma once

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "job/metrics/series.hpp"

namespace xrun::job {

// Passes on the points of mean_of() one by one. Each call of a source gives the next point of its
// series, or nothing after the last. No series is empty.
template <class Source, class OnMean>
void stream_mean(std::vector<Source> sources, const OnMean& on_mean) {
  std::vector<double> latest;
  std::vector<std::optional<SeriesPoint>> ahead;
  std::int64_t step = INT64_MIN;
  for (Source& source : sources) {
    const SeriesPoint first = source().value();
    step = std::max(step, first.step);
    latest.push_back(first.value);
    ahead.push_back(source());
  }
  for (bool has_more = true; has_more;) {
    has_more = false;
    std::int64_t next = INT64_MAX;
    double sum = 0;
    for (std::size_t i = 0; i < sources.size(); ++i) {
      for (; ahead[i] && ahead[i]->step <= step; ahead[i] = sources[i]())
        latest[i] = ahead[i]->value;
      sum += latest[i];
      if (!ahead[i]) continue;
      has_more = true;
      next = std::min(next, ahead[i]->step);
    }
    on_mean(SeriesPoint{std::exchange(step, next), sum / static_cast<double>(sources.size())});
  }
}

}  // namespace xrun::job
