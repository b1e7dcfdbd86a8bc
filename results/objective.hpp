#pragma once

#include <string>
#include <vector>

#include "job/sweep.hpp"
#include "results/columns.hpp"
#include "results/run.hpp"

namespace xrun::results {

// One thing that makes a run better than another.
struct Objective {
  std::string metric;
  bool maximize = false;
  Column::Kind reduction = Column::Kind::last;  // or min or max

  // Reads the text of --by, which is a metric as --sort takes it. Throws an UnknownKey unless one
  // of the runs has that metric.
  static Objective by(std::string_view text, const std::vector<Run>& runs);

  // These return NaN unless there is a finite score.
  double score(const job::SeriesSummary& summary) const;
  double score(const Run& run) const;
  // Turns a score into a number for which lower is better.
  double loss(double score) const { return maximize ? -score : score; }
  // Returns the key under which `xrun ls` shows the score, such as "max(val/acc)".
  std::string column() const;
};

// Returns none for a search that does not score its trials.
std::vector<Objective> objectives_of(const job::SearchSettings& search);

// Returns the metrics that any of the runs has, sorted.
std::vector<std::string> metrics_of(const std::vector<Run>& runs);

}  // namespace xrun::results
