#include "results/curves/band.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

namespace xrun::results {
namespace {

std::set<std::int64_t> steps_of_band(std::span<const std::vector<CurvePoint>> curves,
                                     std::size_t limit) {
  std::set<std::int64_t> steps;
  for (const auto& curve : curves) {
    for (auto point = curve.begin(); point != curve.end() && steps.size() <= limit; ++point)
      steps.insert(point->step);
  }
  if (steps.size() <= limit) return steps;
  steps.clear();
  for (const auto& curve : curves) {
    for (const CurvePoint point : thin_out(curve, limit / curves.size())) steps.insert(point.step);
  }
  return steps;
}

std::optional<double> value_at(std::span<const CurvePoint> curve, std::int64_t step) {
  const auto after = std::ranges::lower_bound(curve, step, {}, &CurvePoint::step);
  if (after == curve.end()) return std::nullopt;
  if (after->step == step) return after->value;
  if (after == curve.begin()) return std::nullopt;
  const CurvePoint before = after[-1];
  // A long double holds the distance between any two steps.
  const long double share = (static_cast<long double>(step) - before.step) /
                            (static_cast<long double>(after->step) - before.step);
  return static_cast<double>(before.value * (1 - share) + after->value * share);
}

}  // namespace

Spread Spread::of(std::span<const double> numbers) {
  Spread spread{static_cast<int>(numbers.size())};
  if (numbers.empty()) return spread;
  long double sum = 0;
  for (const double number : numbers) sum += number;
  spread.mean = static_cast<double>(sum / spread.count);
  long double squares = 0;
  for (const long double number : numbers)
    squares += (number - spread.mean) * (number - spread.mean);
  if (spread.count > 1)
    spread.deviation = static_cast<double>(std::sqrt(squares / (spread.count - 1)));
  return spread;
}

std::vector<BandPoint> band_of(std::span<const std::vector<CurvePoint>> curves, std::size_t limit) {
  std::vector<BandPoint> band;
  std::vector<double> values;
  for (const std::int64_t step : steps_of_band(curves, limit)) {
    values.clear();
    for (const auto& curve : curves) {
      if (const auto value = value_at(curve, step)) values.push_back(*value);
    }
    band.push_back({step, Spread::of(values)});
  }
  return band;
}

}  // namespace xrun::results
