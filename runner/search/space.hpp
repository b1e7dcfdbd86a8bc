#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "xrun/config/sweep.hpp"

namespace xrun::runner {

using Overrides = std::vector<std::string>;

// One swept key. A sampler sees it as the range from 0 to 1, which any options share evenly.
struct Dimension {
  enum class Kind { real, integer, ordered, unordered };

  Kind kind = Kind::real;
  std::string key;  // the whole left side of the override
  double low = 0;   // the ends of a real or an integer; both can be drawn
  double high = 1;
  bool is_logarithmic = false;
  std::vector<Overrides> options;  // for the other kinds; an option of a zip has several overrides

  // Returns the number of values, or 0 for a real.
  std::size_t levels() const;
  std::size_t option_at(double position) const;
  Overrides overrides_at(double position) const;
  // Returns the position of the value that `overrides` give this key, or 0 if they give none.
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
  // Rounds a point to the values that it stands for, so that equal jobs have equal points.
  Point snap(const Point& point) const { return point_of(overrides_at(point)); }
};

}  // namespace xrun::runner
