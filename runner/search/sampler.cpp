#include "runner/search/sampler.hpp"

#include <algorithm>
#include <map>
#include <numbers>
#include <numeric>
#include <set>
#include <tuple>
#include <utility>

#include "runner/search/fronts.hpp"
#include "runner/search/random.hpp"

namespace xrun::runner {
namespace {

std::size_t prime_after(std::size_t number) {
  for (std::size_t candidate = number + 1;; ++candidate) {
    std::size_t divisor = 2;
    while (candidate % divisor != 0) ++divisor;
    if (divisor == candidate) return candidate;
  }
}

// Mirrors the digits of `number` about the radix point, and maps each through a random permutation.
double scrambled_radical_inverse(std::size_t number, std::size_t base, Random random) {
  std::vector<std::size_t> digits(base);
  std::iota(digits.begin(), digits.end(), 0);
  double position = 0;
  double weight = 1;
  while (weight > 1e-9) {
    for (std::size_t i = base; i > 1; --i) std::swap(digits[i - 1], digits[random.below(i)]);
    weight /= static_cast<double>(base);
    position += weight * static_cast<double>(digits[number % base]);
    number /= base;
  }
  return position;
}

class RandomSampler : public Sampler {
 public:
  RandomSampler(Space space, std::uint64_t seed) : space_(std::move(space)), seed_(seed) {}

  Overrides ask(std::size_t trial) override {
    Point point;
    for (std::size_t base = 2; point.size() < space_.dimensions.size(); base = prime_after(base)) {
      point.push_back(scrambled_radical_inverse(trial, base, Random(~seed_, base)));
    }
    return space_.overrides_at(point);
  }

 private:
  Space space_;
  std::uint64_t seed_;
};

double normal_below(double deviations) {
  return 0.5 * std::erfc(-deviations / std::numbers::sqrt2);
}

// A density over a space. It has a weighted kernel around each given point, and a broad prior that
// weighs as much as an average point. Each kernel spans all dimensions, so the density captures
// which values go together. Along a key that its point lacks, a kernel is as broad as the prior.
class ParzenEstimator {
 public:
  // `space` must outlive it.
  ParzenEstimator(const Space& space, const std::vector<Point>& points,
                  const std::vector<double>& weights)
      : space_(space) {
    const std::size_t dimensions = space.dimensions.size();
    const auto count = static_cast<double>(points.size());
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    const std::vector<double> broad(dimensions, 1.0);
    for (std::size_t i = 0; i < points.size(); ++i) {
      kernels_.push_back({points[i], broad, weights[i] / total * count / (count + 1)});
    }
    kernels_.push_back({Point(dimensions, 0.5), broad, 1 / (count + 1)});
    for (std::size_t d = 0; d < dimensions; ++d) fit_widths(d);

    for (Kernel& kernel : kernels_) {
      kernel.log_scale = std::log(kernel.weight);
      kernel.log_masses.resize(dimensions);
      for (std::size_t d = 0; d < dimensions; ++d) {
        if (space.dimensions[d].kind == Dimension::Kind::unordered) continue;
        const double centre = kernel.centre[d];
        const double width = kernel.widths[d];
        kernel.log_masses[d] =
            std::log(width * (normal_below((1 - centre) / width) - normal_below(-centre / width)));
        kernel.log_scale -= kernel.log_masses[d];
      }
    }
  }

  Point draw(Random& random) const {
    auto kernel = kernels_.begin();
    double left = random.uniform();
    while (kernel + 1 != kernels_.end() && (left -= kernel->weight) > 0) ++kernel;
    Point point = kernel->centre;
    for (std::size_t d = 0; d < point.size(); ++d) {
      if (space_.dimensions[d].kind == Dimension::Kind::unordered) {
        if (random.uniform() < kernel->widths[d]) point[d] = random.uniform();
        continue;
      }
      do {
        point[d] = kernel->centre[d] + (kernel->widths[d] * random.normal());
      } while (point[d] < 0 || point[d] > 1);
    }
    return point;
  }

  double log_density(const Point& point) const {
    std::vector<double> terms;
    terms.reserve(kernels_.size());
    for (const Kernel& kernel : kernels_) {
      double exponent = kernel.log_scale;
      double factor = 1;
      for (std::size_t d = 0; d < point.size(); ++d) {
        const Dimension& dimension = space_.dimensions[d];
        const double width = kernel.widths[d];
        if (point[d] == Dimension::absent) {
          exponent += kernel.log_masses[d];  // the density is over the other dimensions
        } else if (dimension.kind == Dimension::Kind::unordered) {
          const bool is_same =
              dimension.option_at(point[d]) == dimension.option_at(kernel.centre[d]);
          factor *=
              (width / static_cast<double>(dimension.options.size())) + (is_same ? 1 - width : 0);
        } else {
          const double deviations = (point[d] - kernel.centre[d]) / width;
          exponent -= 0.5 * deviations * deviations;
        }
      }
      terms.push_back(exponent + std::log(factor));
    }
    const double largest = std::ranges::max(terms);
    double sum = 0;
    for (const double term : terms) sum += std::exp(term - largest);
    return largest + std::log(sum);
  }

 private:
  struct Kernel {
    Point centre;
    // A width is the deviation of a normal distribution that is cut off at 0 and 1. For an
    // unordered dimension it is the share of the kernel that is spread over all options.
    std::vector<double> widths;
    double weight = 0;
    double log_scale = 0;
    std::vector<double> log_masses;  // each dimension's part in log_scale
  };

  // A kernel reaches to the farther of its two neighbours: wide where points are few, and narrow
  // where they crowd, but never so narrow that the search stops moving.
  void fit_widths(std::size_t d) {
    const Dimension& dimension = space_.dimensions[d];
    const auto levels = static_cast<double>(dimension.levels());
    std::vector<Kernel*> order;
    order.reserve(kernels_.size());
    for (Kernel& kernel : kernels_) {
      if (kernel.centre[d] == Dimension::absent) {
        kernel.centre[d] = 0.5;
      } else {
        order.push_back(&kernel);
      }
    }
    const auto count = static_cast<double>(order.size());
    std::ranges::stable_sort(order, {}, [d](const Kernel* kernel) { return kernel->centre[d]; });
    const double narrowest = std::max({0.02, std::pow(count, -1.5), levels > 0 ? 0.4 / levels : 0});
    for (std::size_t i = 0; i < order.size(); ++i) {
      if (order[i] == &kernels_.back()) continue;
      const double centre = order[i]->centre[d];
      const double before = i > 0 ? centre - order[i - 1]->centre[d] : 0;
      const double after = i + 1 < order.size() ? order[i + 1]->centre[d] - centre : 0;
      order[i]->widths[d] = dimension.kind == Dimension::Kind::unordered
                                ? levels / (count + levels)
                                : std::max({before, after, narrowest});
    }
  }

  const Space& space_;
  std::vector<Kernel> kernels_;  // the prior is last
};

// The tree-structured Parzen estimator (Bergstra et al., 2011): split the trials into the good and
// the rest, fit a density to each, and try the point where the first is highest against the second.
// With several objectives, the good are those of the first Pareto fronts (Ozaki et al., 2020).
class TpeSampler : public Sampler {
 public:
  TpeSampler(Space space, std::uint64_t seed, std::size_t startup_trials,
             const std::vector<EarlierTrial>& earlier)
      : space_(std::move(space)),
        seed_(seed),
        startup_trials_(std::max<std::size_t>(startup_trials, 1)),
        startup_(random_sampler(space_, seed)) {
    for (const auto& [swept, result] : earlier)
      trials_[earlier_++] = {space_.point_of(swept), result};
  }

  void tell(std::size_t trial, const Overrides& swept, const Result& result) override {
    trials_[earlier_ + trial] = {space_.point_of(swept), result};
  }

  Overrides ask(std::size_t trial) override {
    trial += earlier_;
    // Running and failed trials count among the rest, which keeps new trials away from them.
    std::vector<const Observation*> ranked;
    std::vector<Point> rest;
    std::set<Point> tried;
    for (const auto& [number, each] : trials_) {
      std::isnan(each.result.loss) ? rest.push_back(each.point) : ranked.push_back(&each);
      tried.insert(each.point);
    }
    if (ranked.size() < startup_trials_) return startup_->ask(trial);

    const std::size_t good_count = std::min(
        most_good,
        static_cast<std::size_t>(std::ceil(good_share * static_cast<double>(ranked.size()))));
    put_best_first(ranked, good_count);
    std::vector<Point> good;
    std::vector<double> weights;  // these go by rank, so the metric's scale does not matter
    for (const Observation* each : ranked) {
      const bool is_good = good.size() < good_count;
      if (is_good) weights.push_back(static_cast<double>(good_count - good.size()));
      (is_good ? good : rest).push_back(each->point);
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

  struct Observation {
    Point point;
    Result result;
  };

  // Only the first `count` need to be in order.
  static void put_best_first(std::vector<const Observation*>& trials, std::size_t count) {
    if (trials.front()->result.more_losses.empty()) {
      std::ranges::stable_sort(trials, {}, [](const Observation* each) {
        return std::tuple(Result::never - each->result.pruned_at, each->result.loss);
      });
      return;
    }
    std::vector<results::Losses> losses;
    for (const Observation* each : trials) {
      losses.push_back(each->result.more_losses);
      losses.back().push_back(each->result.loss);
    }
    std::vector<const Observation*> best;
    for (const std::size_t i : best_by_fronts(losses, count))
      best.push_back(std::exchange(trials[i], nullptr));
    std::erase(trials, nullptr);
    trials.insert(trials.begin(), best.begin(), best.end());
  }

  Space space_;
  std::uint64_t seed_;
  std::size_t startup_trials_;
  std::unique_ptr<Sampler> startup_;
  std::size_t earlier_ = 0;  // how many trials come before the search's own
  std::map<std::size_t, Observation> trials_;
};

}  // namespace

Result Result::of(const std::vector<double>& losses) {
  const auto is_finite = [](double each) { return std::isfinite(each); };
  if (losses.empty() || !std::ranges::all_of(losses, is_finite)) return {};
  return {.loss = losses.front(), .more_losses = {losses.begin() + 1, losses.end()}};
}

std::unique_ptr<Sampler> random_sampler(Space space, std::uint64_t seed) {
  return std::make_unique<RandomSampler>(std::move(space), seed);
}

std::unique_ptr<Sampler> tpe_sampler(Space space, std::uint64_t seed, std::size_t startup_trials,
                                     const std::vector<EarlierTrial>& earlier) {
  return std::make_unique<TpeSampler>(std::move(space), seed, startup_trials, earlier);
}

std::unique_ptr<Sampler> make_sampler(const job::SearchSettings& search, Space space,
                                      const std::vector<EarlierTrial>& earlier) {
  if (search.sweeper == job::Sweeper::random) return random_sampler(std::move(space), search.seed);
  return tpe_sampler(std::move(space), search.seed, search.startup_trials, earlier);
}

}  // namespace xrun::runner
