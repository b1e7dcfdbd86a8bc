#include "job/metrics/series.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "job/metrics/mean.hpp"

namespace xrun::job {

SeriesSummary SeriesSummary::of(std::span<const SeriesPoint> points) {
  SeriesSummary summary;
  for (const SeriesPoint point : points) summary.add(point);
  return summary;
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

void Tally::put(SeriesPoint point) {
  if (point.step <= so_far.last_step) went_back_to = std::min(went_back_to, point.step);
  if (!so_far.add(point)) is_exact = false;
}

void Tally::drop_from(std::int64_t step) {
  if (so_far.is_empty() || step > so_far.last_step) return;
  is_exact = false;
  went_back_to = std::min(went_back_to, step);
  so_far.last_step = step;
}

void Series::put(SeriesPoint point) {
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

void Series::drop_from(std::int64_t step) {
  const auto all = points();
  points_.resize(std::ranges::lower_bound(all, step, {}, &SeriesPoint::step) - all.begin());
  is_earlier_exact_ = false;
}

std::span<const SeriesPoint> Series::points() {
  const auto in_order = std::ssize(points_);
  for (const auto& [step, value] : std::exchange(inserted_, {})) points_.push_back({step, value});
  std::ranges::inplace_merge(points_, points_.begin() + in_order, {}, &SeriesPoint::step);
  return points_;
}

SeriesSummary Series::summary() {
  if (points_.empty()) return {};
  if (!std::exchange(is_earlier_exact_, true)) {
    const auto all = points();
    earlier_ = SeriesSummary::of(all.first(all.size() - 1));
  }
  SeriesSummary whole = earlier_;
  whole.add(points_.back());
  return whole;
}

std::vector<SeriesPoint> mean_of(std::vector<std::span<const SeriesPoint>> repeats) {
  struct Source {
    std::span<const SeriesPoint> rest;

    std::optional<SeriesPoint> operator()() {
      if (rest.empty()) return std::nullopt;
      return std::exchange(rest, rest.subspan(1)).front();
    }
  };
  std::vector<SeriesPoint> mean;
  stream_mean(std::vector<Source>(repeats.begin(), repeats.end()),
              [&](SeriesPoint point) { mean.push_back(point); });
  return mean;
}

}  // namespace xrun::job
