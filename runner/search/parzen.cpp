#include "runner/search/parzen.hpp"

#include <algorithm>
#include <numeric>

namespace xrun::runner {
namespace {

double normal_below(double deviations) {
  return 0.5 * std::erfc(-deviations / std::numbers::sqrt2);
}

}  // namespace

ParzenEstimator::ParzenEstimator(const Space& space, const std::vector<Point>& points,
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
    for (std::size_t d = 0; d < dimensions; ++d) {
      if (space.dimensions[d].kind == Dimension::Kind::unordered) continue;
      const double centre = kernel.centre[d];
      const double width = kernel.widths[d];
      kernel.log_scale -=
          std::log(width * (normal_below((1 - centre) / width) - normal_below(-centre / width)));
    }
  }
}

// A kernel reaches to the farther of its two neighbours: wide where points are few, and narrow
// where they crowd, but never so narrow that the search stops moving.
void ParzenEstimator::fit_widths(std::size_t d) {
  const Dimension& dimension = space_.dimensions[d];
  const auto count = static_cast<double>(kernels_.size());
  const auto levels = static_cast<double>(dimension.levels());
  std::vector<Kernel*> order;
  order.reserve(kernels_.size());
  for (Kernel& kernel : kernels_) order.push_back(&kernel);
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

Point ParzenEstimator::draw(Random& random) const {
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

double ParzenEstimator::log_density(const Point& point) const {
  std::vector<double> terms;
  terms.reserve(kernels_.size());
  for (const Kernel& kernel : kernels_) {
    double exponent = kernel.log_scale;
    double factor = 1;
    for (std::size_t d = 0; d < point.size(); ++d) {
      const Dimension& dimension = space_.dimensions[d];
      const double width = kernel.widths[d];
      if (dimension.kind == Dimension::Kind::unordered) {
        const bool is_same = dimension.option_at(point[d]) == dimension.option_at(kernel.centre[d]);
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

}  // namespace xrun::runner
