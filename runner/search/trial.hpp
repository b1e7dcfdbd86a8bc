#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "job/sweep.hpp"
#include "results/curves/curve.hpp"
#include "runner/search/sampler.hpp"

namespace xrun::runner {

// Decides which trials are not worth finishing, by comparing each with the others at the same
// report of the metric. It counts reports rather than steps, because a swept batch size changes how
// many steps an epoch has.
class Pruner {
 public:
  virtual ~Pruner() = default;

  // Takes a trial's finite loss at a report, counted from 1, and says whether that trial should
  // stop. Each trial calls it at most once for a report.
  virtual bool should_stop(std::size_t report, double loss) = 0;
};

// Returns null if the search does not prune.
std::unique_ptr<Pruner> make_pruner(const job::SearchSettings& search);

// What a search scores its trials by.
struct Objective {
  enum class Direction { minimize, maximize };
  enum class Reduction { last, best };

  explicit Objective(const job::SearchSettings& search);

  // Returns the metric's last value, its minimum or its maximum, or NaN if that is not finite.
  double score(const job::SeriesSummary& summary) const;
  // Turns a score into a number for which lower is better.
  double loss(double score) const { return direction == Direction::maximize ? -score : score; }

  std::string metric;
  Direction direction;
  Reduction reduction;
};

// One job's series of a search's metric. Each point of the series is a report.
class Trial {
 public:
  // `pruner` is null, or outlives the trial.
  Trial(Objective objective, Pruner* pruner) : objective_(std::move(objective)), pruner_(pruner) {}

  // Reads what is new, and shows each new report to the pruner. Points after the one at which it
  // was pruned do not count, so the result is the same however soon the job stopped. It adds the
  // names of other metrics to `names_seen`.
  void read(const job::JobDir& dir, std::set<std::string>& names_seen);

  // Frees the points of a trial that has ended. If it is resumed, read() takes them in again.
  void close() {
    curve_.reset();
    read_from_.clear();
  }

  bool has_reported() const { return has_reported_; }
  bool is_pruned() const { return result_.pruned_at != Result::never; }
  const Result& result() const { return result_; }

 private:
  void judge(std::span<const job::SeriesPoint> points);

  Objective objective_;
  Pruner* pruner_;
  Path read_from_;
  std::optional<results::CurveReader> curve_;
  bool has_reported_ = false;
  std::size_t judged_ = 0;  // how many reports the pruner has seen
  Result result_;
};

}  // namespace xrun::runner
