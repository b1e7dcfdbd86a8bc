#pragma once

#include <vector>

#include "runner/search/random.hpp"
#include "runner/search/space.hpp"

namespace xrun::runner {

// A density over a space. It has a weighted kernel around each given point, and a broad prior that
// weighs as much as an average point. Each kernel spans all dimensions, so the density captures
// which values go together.
class ParzenEstimator {
 public:
  // `space` must outlive it.
  ParzenEstimator(const Space& space, const std::vector<Point>& points,
                  const std::vector<double>& weights);

  Point draw(Random& random) const;
  double log_density(const Point& point) const;

 private:
  struct Kernel {
    Point centre;
    // A width is the deviation of a normal distribution that is cut off at 0 and 1. For an
    // unordered dimension it is the share of the kernel that is spread over all options.
    std::vector<double> widths;
    double weight = 0;
    double log_scale = 0;
  };

  void fit_widths(std::size_t dimension);

  const Space& space_;
  std::vector<Kernel> kernels_;  // the prior is last
};

}  // namespace xrun::runner
