#include "results/fanova.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>
#include <set>
#include <span>

namespace xrun::results {
namespace {

struct Sample {
  job::Point point;
  double score = 0;
};

// A regression tree that is grown in full. It keeps only its leaves, which tile the unit cube.
class RegressionTree {
 public:
  RegressionTree(std::vector<Sample> samples, std::mt19937_64& random)
      : random_(random), order_(samples.front().point.size()) {
    const std::size_t dimensions = order_.size();
    std::iota(order_.begin(), order_.end(), 0);
    grow(samples, {job::Point(dimensions, 0), job::Point(dimensions, 1)}, 0);
    for (const Box& leaf : leaves_) mean_ += leaf.volume() * leaf.value;
  }

  double variance() const {
    double sum = 0;
    for (const Box& leaf : leaves_) sum += leaf.volume() * std::pow(leaf.value - mean_, 2);
    return sum;
  }

  // Returns the variance that is left once all other dimensions are averaged out.
  double variance_along(std::size_t d) const {
    std::map<double, double> steps;  // where that average changes, and by how much
    for (const Box& leaf : leaves_) {
      const double height = (leaf.value - mean_) * leaf.volume() / (leaf.high[d] - leaf.low[d]);
      steps[leaf.low[d]] += height;
      steps[leaf.high[d]] -= height;
    }
    double sum = 0;
    double height = 0;
    double from = 0;
    for (const auto& [position, change] : steps) {
      sum += height * height * (position - from);
      height += change;
      from = position;
    }
    return sum;
  }

 private:
  // Below this depth the cuts halve the samples, so that no scores make the tree slow to grow.
  static constexpr int deepest_choice = 32;

  struct Box {
    job::Point low;
    job::Point high;
    double value = 0;

    double volume() const {
      return std::inner_product(high.begin(), high.end(), low.begin(), 1.0, std::multiplies(),
                                std::minus());
    }
  };

  struct Cut {
    double gain = -1;  // stays so if no cut is possible
    std::size_t dimension = 0;
    double position = 0;
  };

  // Returns the cut that lowers the squared error the most. Where few samples are left, several
  // dimensions often part them alike, and chance decides so that no key gains by coming first.
  Cut best_cut(std::span<Sample> samples, const Box& box, int depth) {
    constexpr double rounding = 1 + 1e-9;
    Cut best;
    std::ranges::shuffle(order_, random_);
    for (const std::size_t d : order_) {
      std::ranges::sort(samples, {}, [d](const Sample& sample) { return sample.point[d]; });
      double excess = 0;
      for (std::size_t i = 1; i < samples.size(); ++i) {
        excess += samples[i - 1].score - box.value;
        const double below = samples[i - 1].point[d];
        const double middle = std::midpoint(below, samples[i].point[d]);
        const auto evenness = static_cast<double>(i * (samples.size() - i));
        const double gain = depth < deepest_choice ? excess * excess / evenness : evenness;
        if (middle > below && middle < box.high[d] && gain > best.gain * rounding)
          best = {gain, d, middle};
      }
    }
    return best;
  }

  void grow(std::span<Sample> samples, Box box, int depth) {
    box.value = 0;
    for (const Sample& sample : samples) box.value += sample.score;
    box.value /= static_cast<double>(samples.size());
    const auto [least, most] = std::ranges::minmax_element(samples, {}, &Sample::score);
    const Cut cut = least->score < most->score ? best_cut(samples, box, depth) : Cut();
    if (cut.gain < 0) return leaves_.push_back(std::move(box));
    const auto above = std::ranges::partition(
        samples, [&](const Sample& sample) { return sample.point[cut.dimension] < cut.position; });
    Box upper = box;
    box.high[cut.dimension] = upper.low[cut.dimension] = cut.position;
    grow({samples.begin(), above.begin()}, std::move(box), depth + 1);
    grow({above.begin(), above.end()}, std::move(upper), depth + 1);
  }

  std::mt19937_64& random_;
  std::vector<std::size_t> order_;  // in which the dimensions are tried
  std::vector<Box> leaves_;
  double mean_ = 0;
};

bool fills_a_grid(const std::vector<job::Point>& points) {
  double cells = 1;
  for (std::size_t d = 0; d < points.front().size(); ++d) {
    std::set<double> levels;
    for (const job::Point& point : points) levels.insert(point[d]);
    if (levels.contains(job::Dimension::absent)) return false;
    cells *= static_cast<double>(levels.size());
  }
  return cells == static_cast<double>(std::set(points.begin(), points.end()).size());
}

}  // namespace

std::vector<double> variance_shares(const std::vector<job::Point>& points,
                                    std::vector<double> scores) {
  constexpr int forest_size = 64;
  constexpr std::size_t most_samples = 500;  // of one tree in a forest
  if (points.empty() || std::ranges::min(scores) == std::ranges::max(scores)) return {};
  const std::size_t dimensions = points.front().size();
  const bool is_grid = fills_a_grid(points);
  if (!is_grid && points.size() < 2 * (dimensions + 1)) return {};
  // The square of a diverged loss could overflow.
  const double largest = std::max(-std::ranges::min(scores), std::ranges::max(scores));
  for (double& score : scores) score /= largest;

  std::mt19937_64 random(points.size());  // the same runs always give the same answer
  std::vector<double> shares(dimensions);
  int trees = 0;
  for (int round = 0; round < (is_grid ? 1 : forest_size); ++round) {
    std::vector<Sample> samples(is_grid ? points.size() : std::min(points.size(), most_samples));
    for (std::size_t i = 0; i < samples.size(); ++i) {
      const std::size_t drawn = is_grid ? i : random() % points.size();
      samples[i] = {points[drawn], scores[drawn]};
      // A key that a trial lacks gets a random value there, so that it explains nothing of it.
      for (double& position : samples[i].point) {
        if (position < 0) position = std::ldexp(static_cast<double>(random() >> 11), -53);
      }
    }
    const RegressionTree tree(std::move(samples), random);
    const double variance = tree.variance();
    if (variance < 1e-24) continue;  // no more than rounding leaves
    ++trees;
    for (std::size_t d = 0; d < dimensions; ++d) shares[d] += tree.variance_along(d) / variance;
  }
  if (trees == 0) return {};
  for (double& share : shares) share /= trees;
  return shares;
}

}  // namespace xrun::results
