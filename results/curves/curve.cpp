#include "results/curves/curve.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace xrun::results {
namespace {

// Appends the lowest point, the highest and the first that is not finite, in order of step.
void keep_extremes(std::span<const CurvePoint> stretch, std::vector<CurvePoint>& kept) {
  std::array<const CurvePoint*, 3> extremes{};
  auto& [lowest, highest, odd] = extremes;
  for (const CurvePoint& point : stretch) {
    if (std::isfinite(point.value)) {
      if (lowest == nullptr || point.value < lowest->value) lowest = &point;
      if (highest == nullptr || point.value > highest->value) highest = &point;
    } else if (odd == nullptr) {
      odd = &point;
    }
  }
  std::ranges::sort(extremes);
  for (const CurvePoint* point : extremes) {
    if (point != nullptr && point->step != kept.back().step) kept.push_back(*point);
  }
}

}  // namespace

CurveReader::CurveReader(const Path& run_dir, std::string metric)
    : reader_({run_dir}), metric_(std::move(metric)) {}

std::span<const CurvePoint> CurveReader::read() {
  const auto take = [this](const job::MetricPoint& point) {
    if (point.key == metric_) series_.add(point);
  };
  reader_.read(take, [this] { series_ = {}; });
  return series_.points();
}

std::vector<CurvePoint> thin_out(std::span<const CurvePoint> points, std::size_t limit) {
  limit = std::max<std::size_t>(limit, 8);
  if (points.size() <= limit) return {points.begin(), points.end()};
  const bool is_finite =
      std::ranges::all_of(points, [](CurvePoint point) { return std::isfinite(point.value); });
  const std::size_t stretches = (limit - 2) / (is_finite ? 2 : 3);
  const auto start = static_cast<double>(points.front().step);
  const double length =
      (static_cast<double>(points.back().step) - start) / static_cast<double>(stretches);

  std::vector<CurvePoint> kept{points.front()};
  auto rest = points.subspan(1, points.size() - 2);
  for (std::size_t i = 1; i <= stretches; ++i) {
    const double bound = i == stretches ? INFINITY : start + length * static_cast<double>(i);
    const auto end = std::ranges::partition_point(
        rest, [&](CurvePoint point) { return static_cast<double>(point.step) < bound; });
    keep_extremes({rest.begin(), end}, kept);
    rest = {end, rest.end()};
  }
  kept.push_back(points.back());
  return kept;
}

}  // namespace xrun::results
