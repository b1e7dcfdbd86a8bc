#pragma once

#include <span>
#include <string>
#include <vector>

#include "job/metrics/point.hpp"
#include "job/metrics/series.hpp"

// Gives each series of a job the name that users know it by.
//
// 1. Logs of different formats that hold the same curve count once.
// 2. A key's only series is named by the key. So is one at the top of the job's directory.
// 3. Any other is named FOLDER/KEY, by the part of its folder that tells it from the others.
// 4. If those names differ only by numbers, the series are repeats, and the key names their mean.
// 5. A Trainer's stage that several repeats start from is none of them, and is named stageN/KEY.
namespace xrun::job {

struct SeriesFacts {
  std::string_view writer;
  std::string_view key;
  SeriesPoint first;
  SeriesPoint last;
  int restarts = 0;
  SeriesPoint second{INT64_MIN};  // if there is one
};

// Returns for each name the places of its series in `all`: one, or the repeats. It adds a notice if
// a key is left without a meaning.
ByKey<std::vector<std::size_t>> name_series(std::span<const SeriesFacts> all,
                                            std::vector<std::string>& notices);

}  // namespace xrun::job
