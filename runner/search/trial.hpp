#pragma once

#include <deque>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "results/curves/curve.hpp"
#include "results/objective.hpp"
#include "runner/search/pruner.hpp"
#include "runner/search/sampler.hpp"

namespace xrun::runner {

// The series of a search's metrics in one trial, which is one job or several repeats. Each point of
// the first metric is a report. The pruner sees the mean of a report once every repeat has made it,
// or has succeeded with fewer.
class Trial {
 public:
  // `pruner` is null, or outlives the trial.
  Trial(const job::SearchSettings& search, Pruner* pruner);

  // Reads what is new in the directory of a repeat, and shows the pruner each new report. It adds
  // the names of other metrics to `names_seen`.
  void read(const job::JobDir& dir, std::set<std::string>& names_seen, std::size_t repeat = 0);
  // Frees the points of a repeat that has ended. If it is resumed, read() takes them in again.
  void end(std::size_t repeat, job::Status status);

  // Whether any repeat has reported the first metric.
  bool has_reported() const;
  // An objective for which a repeat has no finite score.
  struct Gap {
    std::string metric;
    bool was_reported = false;
  };
  std::optional<Gap> gap_in(std::size_t repeat) const;

  // Whether all repeats have succeeded or been pruned.
  bool is_complete() const;
  bool is_pruned() const { return pruned_.has_value(); }
  // Whether it was pruned because its metric turned NaN.
  bool has_diverged() const { return has_diverged_; }
  // Returns the mean of the repeats' scores so far. Points after the report at which the trial was
  // pruned do not count, so the result is the same however soon its jobs stopped.
  Result result() const;

 private:
  struct Repeat {
    Path read_from;
    std::optional<results::CurveReader> curve;
    job::Status status = job::Status::queued;
    std::vector<std::optional<double>> losses;  // for each objective that it has reported
    std::size_t points = 0;                     // of the first metric
    std::size_t reports = 0;                    // how many it has queued for the pruner
    std::deque<double> unjudged;  // its losses at those that the pruner has yet to see
    std::size_t nan_report = 0;   // the report at which it turned NaN, if it did
  };

  void queue_reports(Repeat& repeat, std::span<const job::SeriesPoint> points) const;
  void forgive_nan(Repeat& repeat);
  std::optional<double> take_next_mean();
  void judge();

  std::vector<results::Objective> objectives_;
  Pruner* pruner_;
  std::vector<Repeat> repeats_;
  std::size_t judged_ = 0;  // how many reports the pruner has seen
  std::optional<Result> pruned_;
  bool has_diverged_ = false;
};

}  // namespace xrun::runner
