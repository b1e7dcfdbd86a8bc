#include "results/curves/curve.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <set>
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
  const CurvePoint* last = nullptr;
  for (const CurvePoint* point : extremes) {
    if (point != nullptr && point != std::exchange(last, point)) kept.push_back(*point);
  }
}

}  // namespace

std::set<std::string, std::less<>> keys_behind(const std::vector<std::string>& metrics) {
  std::set<std::string, std::less<>> keys(metrics.begin(), metrics.end());
  for (const std::string& metric : metrics) {
    for (std::size_t slash = 0; (slash = metric.find('/', slash)) != std::string::npos;)
      keys.insert(metric.substr(++slash));
  }
  return keys;
}

CurveReader::CurveReader(const Path& run_dir, const std::vector<std::string>& metrics,
                         bool keeps_times)
    : keeps_times_(keeps_times),
      reader_({run_dir}),
      series_([keys = keys_behind(metrics), latest = latest_](std::string_view /*writer*/,
                                                              std::string_view key) {
        return keys.contains(key) ? Store{job::Series(), latest} : Store();
      }) {}

bool CurveReader::update() {
  bool has_news = false;
  reader_.read([&](const job::MetricPoint& point) {
    if (!std::exchange(has_news, true)) named_.clear();
    *latest_ = {keeps_times_ ? point.time : NAN, point.restarts};
    series_.add(point);
  });
  if (named_.empty()) named_ = series_.named().series;
  return has_news;
}

std::span<const CurvePoint> CurveReader::points(const std::string& metric) {
  const auto found = named_.find(metric);
  if (found == named_.end()) return {};
  std::vector<std::span<const CurvePoint>> repeats;
  for (Store* store : found->second) repeats.push_back(store->series.value().points());
  if (repeats.size() == 1) return repeats.front();
  return mean_ = job::mean_of(std::move(repeats));
}

std::span<const CurvePoint> CurveReader::times(const std::string& metric) {
  const auto found = named_.find(metric);
  if (found == named_.end()) return {};
  if (const auto own = found->second.front()->times.points(); !own.empty()) return own;
  for (auto& [name, writer] : series_.writers) {
    const auto twin = writer.series.find(metric);
    if (twin != writer.series.end() && !twin->second.store.times.points().empty())
      return twin->second.store.times.points();
  }
  return {};
}

std::vector<std::int64_t> CurveReader::restarts(const std::string& metric) const {
  return repeats(metric) == 1 ? named_.at(metric).front()->restarts : std::vector<std::int64_t>();
}

std::vector<std::string> CurveReader::series_of(const std::string& key) const {
  std::vector<std::string> names;
  for (const auto& [name, stores] : named_) {
    const Store* first = stores.front();
    const auto writes_key = [&](const auto& writer) {
      const auto series = writer.second.series.find(key);
      return series != writer.second.series.end() && &series->second.store == first;
    };
    if (stores.size() == 1 && std::ranges::any_of(series_.writers, writes_key))
      names.push_back(name);
  }
  return names.empty() ? std::vector{key} : names;
}

std::size_t CurveReader::repeats(const std::string& metric) const {
  const auto found = named_.find(metric);
  return found == named_.end() ? 0 : found->second.size();
}

std::vector<std::string> CurveReader::some_names(std::size_t most) const {
  std::vector<std::string> names;
  for (const auto& [name, stores] : named_ | std::views::take(most)) names.push_back(name);
  for (const auto& [name, writer] : series_.writers) {
    for (const auto& [key, entry] : writer.series | std::views::take(most - names.size())) {
      if (!entry.store.series) names.push_back(key);
    }
  }
  return names;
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
