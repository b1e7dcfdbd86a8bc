#include "runner/search/pruner.hpp"

#include <algorithm>
#include <map>
#include <vector>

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

}  // namespace xrun::runner
