#include "runner/search/trial.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>
#include <vector>

#include "xrun/error.hpp"

namespace xrun::runner {
namespace {

using LossesByReport = std::map<std::size_t, std::vector<double>>;

std::size_t count_below(const std::vector<double>& losses, double loss) {
  return std::ranges::count_if(losses, [loss](double other) { return other < loss; });
}

// Asynchronous successive halving (Li et al., 2020). At the reports first, first * factor and so
// on, only the best 1/factor of the trials go on, or the best one while there are too few.
class AshaPruner : public Pruner {
 public:
  AshaPruner(std::size_t first, std::size_t factor) : first_(first), factor_(factor) {}

  bool should_stop(std::size_t report, double loss) override {
    std::size_t rung = first_;
    while (rung < report) rung *= factor_;
    if (rung != report) return false;
    std::vector<double>& losses = losses_[report];
    losses.push_back(loss);
    return count_below(losses, loss) >= std::max<std::size_t>(1, losses.size() / factor_);
  }

 private:
  std::size_t first_;
  std::size_t factor_;
  LossesByReport losses_;
};

// At every report from the first on, it stops a trial that most of the others beat.
class MedianPruner : public Pruner {
 public:
  explicit MedianPruner(std::size_t first) : first_(first) {}

  bool should_stop(std::size_t report, double loss) override {
    constexpr std::size_t fewest_others = 4;
    if (report < first_) return false;
    std::vector<double>& losses = losses_[report];
    const std::size_t others = losses.size();
    losses.push_back(loss);
    return others >= fewest_others && 2 * count_below(losses, loss) > others;
  }

 private:
  std::size_t first_;
  LossesByReport losses_;
};

}  // namespace

std::unique_ptr<Pruner> make_pruner(const job::SearchSettings& search) {
  if (search.pruner == job::PrunerKind::asha)
    return std::make_unique<AshaPruner>(search.first_report, search.factor);
  return search.pruner == job::PrunerKind::median
             ? std::make_unique<MedianPruner>(search.first_report)
             : nullptr;
}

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
  if (std::exchange(read_from_, dir.path) != dir.path)
    curve_.emplace(dir.path, std::vector{objective_.metric});
  try {
    if (!curve_->update()) return;
  } catch (const Error&) {
    return read_from_.clear();  // the next call starts again; at worst the trial has no score
  }
  for (const std::string& name : curve_->some_names(most_names)) {
    if (name != objective_.metric && names_seen.size() < most_names) names_seen.insert(name);
  }
  judge(curve_->points(objective_.metric));
}

void Trial::judge(std::span<const job::SeriesPoint> points) {
  has_reported_ = !points.empty();
  judged_ = pruner_ == nullptr ? points.size() : judged_;
  auto so_far = job::SeriesSummary::of(points.first(std::min(judged_, points.size())));
  result_.loss = objective_.loss(objective_.score(so_far));
  while (judged_ < points.size() && !is_pruned()) {
    so_far.add(points[judged_++]);
    result_.loss = objective_.loss(objective_.score(so_far));
    if (!std::isnan(result_.loss) && pruner_->should_stop(judged_, result_.loss))
      result_.pruned_at = judged_;
  }
}

}  // namespace xrun::runner
