#include "runner/search/trial.hpp"

#include <cmath>

namespace xrun::runner {

void Trial::read(const job::JobDir& dir, Pruner& pruner, std::set<std::string>& names_seen) {
  constexpr std::size_t most_names = 40;
  if (read_from_ != dir.path) reader_.emplace(dir);
  read_from_ = dir.path;
  reader_->read([&](const job::MetricPoint& point) {
    if (point.key == search_.metric) {
      take(point, pruner);
    } else if (names_seen.size() < most_names) {
      names_seen.emplace(point.key);
    }
  });
}

void Trial::take(const job::MetricPoint& point, Pruner& pruner) {
  if (is_pruned()) return;
  const std::size_t report =
      point.step ? report_of_step_.try_emplace(*point.step, losses_.size()).first->second
                 : losses_.size();
  const bool is_new = report == losses_.size();
  if (is_new) losses_.emplace_back();
  losses_[report] = !std::isfinite(point.value) ? NAN
                    : search_.maximize          ? -point.value
                                                : point.value;
  if (is_new && pruner.should_stop(number_, losses_.size(), loss())) pruned_at_ = losses_.size();
}

double Trial::loss() const {
  if (!search_.reduce_best) return losses_.empty() ? NAN : losses_.back();
  double best = NAN;
  for (const double each : losses_) best = std::fmin(best, each);
  return best;
}

Result Trial::result() const { return {loss(), pruned_at_}; }

}  // namespace xrun::runner
