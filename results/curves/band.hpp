#pragma once

#include <span>
#include <vector>

#include "results/curves/curve.hpp"

// The mean and the spread of several runs' values.
namespace xrun::results {

// One NaN among the numbers makes both figures NaN.
struct Spread {
  int count = 0;
  double mean = NAN;
  double deviation = NAN;  // of a sample, so it needs two numbers

  static Spread of(std::span<const double> numbers);
};

struct BandPoint {
  std::int64_t step = 0;
  Spread spread;
};

// Returns the spread of some curves at each step that any of them has. Between two of its own
// points a curve counts with the value on the line that joins them. Before its first and after its
// last it does not count. If that would be more than about `limit` steps, the result has those that
// thin_out() keeps of each curve.
std::vector<BandPoint> band_of(std::span<const std::vector<CurvePoint>> curves, std::size_t limit);

}  // namespace xrun::results
