#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "xrun/config/sweep.hpp"

namespace xrun::job {

using Overrides = std::vector<std::string>;

Overrides operator+(Overrides first, const Overrides& second);
// Returns each of the first with each of the second, which vary faster.
std::vector<Overrides> product(const std::vector<Overrides>& first,
                               const std::vector<Overrides>& second);

// One swept key. A sampler sees it as the range from 0 to 1, which any options share evenly.
struct Dimension {
  enum class Kind { real, integer, ordered, unordered };
  static constexpr double absent = -1;  // the position of a key that a trial lacks

  Kind kind = Kind::real;
  std::string key;  // the whole left side of the override
  double low = 0;   // the ends of a real or an integer; both can be drawn
  double high = 1;
  bool is_logarithmic = false;
  std::vector<Overrides> options;  // for the other kinds; an option of a zip has several overrides
  // The combinations of the swept groups whose configs lack the key. It is not drawn for those.
  std::vector<Overrides> absent_under;

  // Returns the key that it sets, or those of a zip.
  std::vector<std::string> keys() const;
  // Returns the number of values, or 0 for a real.
  std::size_t levels() const;
  std::size_t option_at(double position) const;
  Overrides overrides_at(double position) const;
  // Returns the position of the value that `overrides` give this key, or `absent`.
  double position_in(const Overrides& overrides) const;
};

using Point = std::vector<double>;

// What a search draws its trials from.
struct Space {
  Overrides fixed;  // is not stored, since the composed configs have it
  std::vector<Dimension> dimensions;
  // What each job of a trial gets beside the drawn values, by `sweeper.average_over`.
  std::vector<Overrides> repeats{Overrides()};

  // Throws a UsageError for a sweep that cannot be sampled.
  static Space of(const config::SearchSpace& overrides);
  // These read and write the space's fields of a search.yaml.
  static Space from_stored(const config::Value& stored);
  config::Value stored() const;

  // It leaves out the keys that the groups at this point lack. Others that are `absent` are at 0.
  Overrides overrides_at(const Point& point) const;
  Point point_of(const Overrides& overrides) const;
  // Rounds a point to the values that it stands for, so that equal jobs have equal points.
  Point snap(const Point& point) const { return point_of(overrides_at(point)); }
};

// These convert overrides to and from a list in a search.yaml.
config::Value stored_lines(const Overrides& lines);
Overrides lines_of(const config::Value& list);

}  // namespace xrun::job
