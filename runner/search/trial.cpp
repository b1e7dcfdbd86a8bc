#include "runner/search/trial.hpp"

#include <cmath>
#include <utility>

#include "xrun/error.hpp"

namespace xrun::runner {

Objective::Objective(const job::SearchSettings& search)
    : metric(search.metric),
      direction(search.maximize ? Direction::maximize : Direction::minimize),
      reduction(search.reduce_best ? Reduction::best : Reduction::last) {}

double Objective::score(const job::SeriesSummary& summary) const {
  const double best = direction == Direction::maximize ? summary.max : summary.min;
  const double value = reduction == Reduction::best ? best : summary.last;
  return std::isfinite(value) ? value : NAN;
}

void Trial::read(const job::JobDir& dir, std::set<std::string>& names_seen) {
  constexpr std::size_t most_names = 40;
  if (is_pruned()) return;
  // A job's own directory replaces its mirror once it has been pulled.
  if (std::exchange(read_from_, dir.path) != dir.path) {
    reader_.emplace(dir);
    series_ = {};
  }
  const auto take = [&](const job::MetricPoint& point) {
    if (point.key == objective_.metric) return add(point);
    if (names_seen.size() < most_names) names_seen.emplace(point.key);
  };
  try {
    reader_->read(take, [this] { series_ = {}; });
  } catch (const Error&) {
    read_from_.clear();  // the next call starts again; at worst the trial has no score
  }
  result_.loss = loss();
}

void Trial::add(const job::MetricPoint& point) {
  if (is_pruned()) return;
  series_.add(point);
  if (pruner_ == nullptr || series_.size() <= judged_) return;
  judged_ = series_.size();
  if (!std::isnan(loss()) && pruner_->should_stop(judged_, loss())) result_.pruned_at = judged_;
}

}  // namespace xrun::runner
