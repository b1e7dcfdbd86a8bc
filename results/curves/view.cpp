#include "results/curves/view.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "xrun/error.hpp"

namespace xrun::results {
namespace {

constexpr const char* epoch_key = "epoch";

// Returns the value that was logged at this step or last before it, or else the first.
double value_by(std::span<const CurvePoint> known, std::int64_t step) {
  const auto after = std::ranges::upper_bound(known, step, {}, &CurvePoint::step);
  return after == known.begin() ? after->value : after[-1].value;
}

// Replaces each step by its x, and returns false if that is not known.
bool move_to_axis(CurveLine& line, CurveReader& reader, const CurveView& view, double started) {
  constexpr double earliest_date = 1e9;  // a smaller time counts from the program's start
  const bool is_time = view.x == XAxis::time;
  const bool counts_seconds = job::is_system_metric(line.series);
  if (counts_seconds && !is_time) return false;
  // A fold has its own epochs.
  const std::string folder = line.series.substr(0, line.series.find('/') + 1);
  const auto known =
      is_time
          ? reader.times(line.series)
          : reader.points(reader.repeats(folder + epoch_key) > 0 ? folder + epoch_key : epoch_key);
  if (known.empty() && !counts_seconds) return false;
  const auto x_of = [&](std::int64_t step) {
    double x = counts_seconds ? static_cast<double>(step) : value_by(known, step);
    if (is_time && x > earliest_date) x -= std::min(started, known.front().value);
    return std::abs(x) < 1e15 ? std::llround(x * view.x_scale()) : 0;
  };
  for (std::int64_t& step : line.restarts) step = x_of(step);
  for (std::vector<CurvePoint>* points : {&line.points, &line.smoothed}) {
    for (CurvePoint& point : *points) point.step = x_of(point.step);
    std::ranges::stable_sort(*points, {}, &CurvePoint::step);
  }
  return true;
}

void cut_to_range(std::vector<CurvePoint>& points, const CurveView& view) {
  const auto x_of = [&](CurvePoint point) {
    return static_cast<double>(point.step) / view.x_scale();
  };
  const auto end = std::ranges::upper_bound(points, view.to, {}, x_of);
  if (end != points.end()) points.erase(end + 1, points.end());
  const auto first = std::ranges::lower_bound(points, view.from, {}, x_of);
  if (first != points.begin()) points.erase(points.begin(), first - 1);
}

}  // namespace

XAxis x_axis_named(const std::string& name) {
  if (name.empty() || name == "step") return XAxis::step;
  if (name == epoch_key) return XAxis::epoch;
  if (name == "time") return XAxis::time;
  throw UsageError(fmt::format("the x axis is step, epoch or time, and not '{}'.", name));
}

CurveReader CurveView::reader_for(const Path& run_dir) const {
  std::vector<std::string> keys{metric};
  if (x == XAxis::epoch) keys.emplace_back(epoch_key);
  return {run_dir, keys, x == XAxis::time};
}

std::vector<CurveLine> lines_of(CurveReader& reader, const CurveView& view, double started) {
  if (std::isnan(view.smoothing) || view.smoothing < 0 || view.smoothing >= 1)
    throw UsageError(fmt::format("smoothing is from 0 to below 1, and not {}.", view.smoothing));
  std::vector<CurveLine> lines;
  for (const std::string& name :
       view.splits ? reader.series_of(view.metric) : std::vector{view.metric}) {
    const auto points = reader.points(name);
    CurveLine& line =
        lines.emplace_back(CurveLine{name, reader.repeats(name), {points.begin(), points.end()}});
    if (view.smoothing > 0) line.smoothed = smooth(line.points, view.smoothing);
    line.restarts = reader.restarts(name);
    if (view.x != XAxis::step && !line.points.empty() && !move_to_axis(line, reader, view, started))
      line = {.series = name, .lacks_x = true};
    cut_to_range(line.points, view);
    cut_to_range(line.smoothed, view);
  }
  return lines;
}

std::vector<CurveLine> lines_of_run(
    const CurveView& view, const std::vector<std::string>& metrics,
    const std::function<std::vector<CurveLine>(const CurveView&)>& read) {
  std::vector<CurveLine> lines = read(view);
  if (!view.splits || std::ranges::count(metrics, view.metric) > 0) return lines;
  std::erase_if(lines, [&](const CurveLine& line) { return line.series == view.metric; });
  CurveView single = view;
  single.splits = false;
  for (const std::string& name : metrics) {
    const bool is_drawn = std::ranges::count(lines, name, &CurveLine::series) > 0;
    if (is_drawn || !name.ends_with('/' + view.metric)) continue;
    single.metric = name;
    std::ranges::move(read(single), std::back_inserter(lines));
  }
  return lines;
}

std::vector<CurvePoint> smooth(std::span<const CurvePoint> points, double weight) {
  constexpr double most_parts = 1000;
  const double kept =
      std::pow(weight, std::min(1.0, most_parts / static_cast<double>(points.size())));
  std::vector<CurvePoint> smoothed(points.begin(), points.end());
  double sum = 0;
  double mass = 0;
  for (CurvePoint& point : smoothed) {
    if (!std::isfinite(point.value)) continue;
    sum = (kept * sum) + point.value;
    mass = (kept * mass) + 1;
    point.value = sum / mass;
  }
  return smoothed;
}

std::vector<BandPoint> band_along(std::vector<std::vector<CurvePoint>> curves, std::size_t limit) {
  for (std::vector<CurvePoint>& curve : curves) {
    std::size_t kept = 0;
    for (std::size_t first = 0, end = 0; first < curve.size(); first = end) {
      double sum = 0;
      for (; end < curve.size() && curve[end].step == curve[first].step; ++end)
        sum += curve[end].value;
      curve[kept++] = {curve[first].step, sum / static_cast<double>(end - first)};
    }
    curve.resize(kept);
  }
  return band_of(curves, limit);
}

}  // namespace xrun::results
