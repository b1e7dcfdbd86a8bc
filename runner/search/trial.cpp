#include "runner/search/trial.hpp"

#include <cmath>

#include "xrun/error.hpp"

namespace xrun::runner {

void Trial::read(const job::JobDir& dir, Pruner& pruner, std::set<std::string>& names_seen) {
  constexpr std::size_t most_names = 40;
  if (read_from_ != dir.path) reader_.emplace(dir);
  read_from_ = dir.path;
  try {
    reader_->read([&](const job::MetricPoint& point) {
      if (point.key == search_.metric) {
        take(point, pruner);
      } else if (names_seen.size() < most_names) {
        names_seen.emplace(point.key);
      }
    });
  } catch (const Error&) {
    return;  // the next read may get it; at worst the trial has no score
  }
}

void Trial::take(const job::MetricPoint& point, Pruner& pruner) {
  if (is_pruned()) return;
  // After a restart, the reports from that step on are those of the new attempt.
  while (point.step && !reports_.empty() && reports_.back().step >= point.step) reports_.pop_back();
  const double value = std::isfinite(point.value) ? point.value : NAN;
  const double own = search_.maximize ? -value : value;
  reports_.push_back({point.step, search_.reduce_best ? std::fmin(own, loss()) : own});
  if (reports_.size() <= judged_) return;
  judged_ = reports_.size();
  if (pruner.should_stop(number_, judged_, loss())) pruned_at_ = judged_;
}

double Trial::loss() const { return reports_.empty() ? NAN : reports_.back().score; }

Result Trial::result() const { return {loss(), pruned_at_}; }

}  // namespace xrun::runner
