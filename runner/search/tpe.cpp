// The tree-structured Parzen estimator (Bergstra et al., 2011): split the trials into the good and
// the rest, fit a density to each, and try the point where the first is highest against the second.

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "runner/search/parzen.hpp"
#include "runner/search/sampler.hpp"

namespace xrun::runner {
namespace {

class TpeSampler : public Sampler {
 public:
  TpeSampler(Space space, std::uint64_t seed, std::size_t startup_trials)
      : space_(std::move(space)),
        seed_(seed),
        startup_trials_(std::max<std::size_t>(startup_trials, 1)),
        startup_(random_sampler(space_, seed)) {}

  void tell(std::size_t trial, const Overrides& swept, const Result& result) override {
    trials_[trial] = {space_.point_of(swept), result};
  }

  Overrides ask(std::size_t trial) override {
    // Running and failed trials count among the rest, which keeps new trials away from them.
    std::vector<const Trial*> ranked;
    std::vector<Point> rest;
    std::set<Point> tried;
    for (const auto& [number, each] : trials_) {
      std::isnan(each.result.loss) ? rest.push_back(each.point) : ranked.push_back(&each);
      tried.insert(each.point);
    }
    if (ranked.size() < startup_trials_) return startup_->ask(trial);
    std::ranges::stable_sort(ranked, {}, [](const Trial* each) {
      return std::tuple(Result::never - each->result.pruned_at, each->result.loss);
    });

    const std::size_t good_count = std::min(
        most_good,
        static_cast<std::size_t>(std::ceil(good_share * static_cast<double>(ranked.size()))));
    std::vector<Point> good;
    std::vector<double> weights;  // these go by rank, so the metric's scale does not matter
    for (const Trial* each : ranked) {
      if (good.size() < good_count)
        weights.push_back(static_cast<double>(good_count - good.size()));
      (good.size() < good_count ? good : rest).push_back(each->point);
    }
    const ParzenEstimator near_good(space_, good, weights);
    const ParzenEstimator near_rest(space_, rest, std::vector<double>(rest.size(), 1));

    Random random(seed_, trial);
    Point best;
    std::pair best_merit(false, -HUGE_VAL);
    for (int i = 0; i < candidates; ++i) {
      Point candidate = space_.snap(near_good.draw(random));
      const std::pair merit(!tried.contains(candidate),
                            near_good.log_density(candidate) - near_rest.log_density(candidate));
      if (i > 0 && merit <= best_merit) continue;
      best_merit = merit;
      best = std::move(candidate);
    }
    return space_.overrides_at(best);
  }

 private:
  static constexpr double good_share = 0.15;
  static constexpr std::size_t most_good = 25;
  static constexpr int candidates = 24;

  struct Trial {
    Point point;
    Result result;
  };

  Space space_;
  std::uint64_t seed_;
  std::size_t startup_trials_;
  std::unique_ptr<Sampler> startup_;
  std::map<std::size_t, Trial> trials_;
};

}  // namespace

std::unique_ptr<Sampler> tpe_sampler(Space space, std::uint64_t seed, std::size_t startup_trials) {
  return std::make_unique<TpeSampler>(std::move(space), seed, startup_trials);
}

}  // namespace xrun::runner
