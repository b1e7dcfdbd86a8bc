#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "job/metrics/reader.hpp"
#include "job/sweep.hpp"
#include "runner/search/pruner.hpp"
#include "runner/search/sweeper.hpp"

namespace xrun::runner {

// What one job has reported of a search's metric.
class Trial {
 public:
  Trial(const job::SearchSettings& search, std::size_t number) : search_(search), number_(number) {}

  // Reads what is new, and shows each new report to the pruner. Reports after the one that it
  // stopped at do not count, so the result is the same however soon the job was stopped.
  void read(const job::JobDir& dir, Pruner& pruner, std::set<std::string>& names_seen);

  bool has_reported() const { return !reports_.empty(); }
  bool is_pruned() const { return pruned_at_ != SIZE_MAX; }
  // Its loss is NaN if it has no finite score.
  Result result() const;

 private:
  struct Report {
    std::optional<std::int64_t> step;
    double score = 0;  // the trial's loss, had it ended here
  };

  void take(const job::MetricPoint& point, Pruner& pruner);
  double loss() const;

  const job::SearchSettings& search_;
  std::size_t number_;
  Path read_from_;
  std::optional<job::MetricsReader> reader_;
  std::vector<Report> reports_;
  std::size_t judged_ = 0;  // how many the pruner has seen
  std::size_t pruned_at_ = SIZE_MAX;
};

}  // namespace xrun::runner
