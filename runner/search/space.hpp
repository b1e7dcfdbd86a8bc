#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "xrun/config/sweep.hpp"

namespace xrun::runner {

using Overrides = std::vector<std::string>;

// One swept key. Sweepers see every dimension as the range from 0 to 1; options share that evenly.
struct Dimension {
  enum class Kind { real, integer, ordered, unordered };

  Kind kind = Kind::real;
  std::string key;  // all that stands before the `=`
  double low = 0;   // of a real or an integer; both ends can be drawn
  double high = 1;
  bool is_logarithmic = false;
  std::vector<Overrides> options;  // of the other kinds; a zip has several overrides in each

  // How many values there are; 0 for a real.
  std::size_t levels() const;
  std::size_t option_at(double position) const;
  Overrides overrides_at(double position) const;
  // The position that stands for the value which a job's overrides give this key, or else 0.
  double position_in(const Overrides& overrides) const;
};

using Point = std::vector<double>;

struct Space {
  Overrides fixed;
  std::vector<Dimension> dimensions;

  // Throws a UsageError for a sweep that cannot be sampled.
  static Space of(const config::SearchSpace& overrides);

  Overrides overrides_at(const Point& point) const;
  // A dimension that the overrides leave out is at 0.
  Point point_of(const Overrides& overrides) const;
  // The point that stands for the same values, so that equal jobs have equal points.
  Point snap(const Point& point) const;
};

}  // namespace xrun::runner
