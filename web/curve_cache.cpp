#include "web/curve_cache.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace xrun::web {
namespace {

using results::CurvePoint;

constexpr std::size_t most_drawn = 3000;
constexpr std::size_t most_kept_points = 16'000'000;
constexpr std::size_t most_kept_curves = 2000;

std::span<const CurvePoint> around(std::span<const CurvePoint> points, StepRange range) {
  auto first = std::ranges::lower_bound(points, range.first, {}, &CurvePoint::step);
  auto end = std::ranges::upper_bound(first, points.end(), range.last, {}, &CurvePoint::step);
  if (first != points.begin()) --first;
  if (end != points.end()) ++end;
  return {first, end};
}

// Cuts at least `count` points into `count` equal parts, and averages the finite values of each.
std::vector<CurvePoint> means_of(std::span<const CurvePoint> points, std::size_t count) {
  std::vector<CurvePoint> means;
  for (std::size_t part = 0; part < count; ++part) {
    const std::size_t first = points.size() * part / count;
    const std::size_t end = points.size() * (part + 1) / count;
    double sum = 0;
    double finite = 0;
    for (const CurvePoint& point : points.subspan(first, end - first)) {
      if (!std::isfinite(point.value)) continue;
      sum += point.value;
      ++finite;
    }
    means.push_back({points[(first + end) / 2].step, finite > 0 ? sum / finite : NAN});
  }
  return means;
}

}  // namespace

Drawing CurveCache::draw(const results::Run& run, const std::string& metric, StepRange range) {
  const std::scoped_lock lock(mutex_);
  const std::span<const CurvePoint> points = around(read(run, metric), range);
  if (points.size() <= most_drawn) return {{points.begin(), points.end()}};
  return {results::thin_out(points, most_drawn), means_of(points, most_drawn / 2)};
}

std::span<const CurvePoint> CurveCache::read(const results::Run& run, const std::string& metric) {
  const std::string key = fmt::format("{} {} {}", run.id, run.dir.string(), metric);
  if (const auto known = std::ranges::find(entries_, key, &Entry::key); known != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, known);
  } else {
    entries_.push_front({key, results::CurveReader(run.dir, {metric})});
  }
  entries_.front().reader.update();
  const std::span<const CurvePoint> points = entries_.front().reader.points(metric);
  entries_.front().size = points.size();

  std::size_t kept = 0;
  for (const Entry& entry : entries_) kept += entry.size;
  while (entries_.size() > 1 && (kept > most_kept_points || entries_.size() > most_kept_curves)) {
    kept -= entries_.back().size;
    entries_.pop_back();
  }
  return points;
}

}  // namespace xrun::web
