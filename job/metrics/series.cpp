#include "job/metrics/series.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace xrun::job {

bool SeriesSummary::rewind_for(const MetricPoint& point) {
  if (std::exchange(restarts, point.restarts) == point.restarts || !point.step) return false;
  const bool was_reached = *point.step <= last_step;
  if (was_reached) last_step = *point.step;
  return was_reached;
}

SeriesPoint SeriesSummary::place(const MetricPoint& point) const {
  if (point.step) return {*point.step, point.value};
  if (last_step == INT64_MIN) return {0, point.value};
  return {last_step == INT64_MAX ? last_step : last_step + 1, point.value};
}

bool SeriesSummary::add(SeriesPoint point) {
  const auto [step, value] = point;
  if (step >= last_step) std::tie(last_step, last) = std::pair(step, value);
  if (value < min || std::isnan(min)) std::tie(min_step, min) = std::pair(step, value);
  if (value > max || std::isnan(max)) std::tie(max_step, max) = std::pair(step, value);
  const bool replaced_min = step == min_step && value != min;
  const bool replaced_max = step == max_step && value != max;
  return std::isnan(min) || (!replaced_min && !replaced_max);
}

void Series::add(const MetricPoint& logged) {
  SeriesSummary end{.restarts = std::exchange(restarts_, logged.restarts)};
  if (!points_.empty()) end.last_step = points_.back().step;
  if (end.rewind_for(logged)) {
    const auto all = points();
    points_.resize(std::ranges::lower_bound(all, end.last_step, {}, &SeriesPoint::step) -
                   all.begin());
    is_earlier_exact_ = false;
  }
  const SeriesPoint point = end.place(logged);
  if (points_.empty()) return points_.push_back(point);
  const SeriesPoint last = points_.back();
  if (point.step > last.step) {
    earlier_.add(last);
    return points_.push_back(point);
  }
  const auto found = std::ranges::lower_bound(points_, point.step, {}, &SeriesPoint::step);
  (found->step == point.step ? found->value : inserted_[point.step]) = point.value;
  if (point.step < last.step && !earlier_.add(point)) is_earlier_exact_ = false;
}

std::span<const SeriesPoint> Series::points() {
  const auto in_order = std::ssize(points_);
  for (const auto& [step, value] : std::exchange(inserted_, {})) points_.push_back({step, value});
  std::ranges::inplace_merge(points_, points_.begin() + in_order, {}, &SeriesPoint::step);
  return points_;
}

SeriesSummary Series::summary() {
  if (!std::exchange(is_earlier_exact_, true)) {
    earlier_ = {};
    for (const SeriesPoint point : points().first(size() - 1)) earlier_.add(point);
  }
  SeriesSummary whole = earlier_;
  if (!points_.empty()) whole.add(points_.back());
  return whole;
}

}  // namespace xrun::job
