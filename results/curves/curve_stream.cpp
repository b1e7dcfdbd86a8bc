#include "results/curves/curve_stream.hpp"

#include "job/metrics/mean.hpp"
#include "results/curves/spill_file.hpp"

namespace xrun::results {
namespace {

// Keeps a series in the file, or not at all if it has none.
struct SpilledSeries {
  SpillFile* file = nullptr;
  std::int64_t number = 0;

  void put(CurvePoint point) const {
    if (file) file->put(number, point);
  }
  void drop_from(std::int64_t step) const {
    if (file) file->drop_from(number, step);
  }
  // A series is named by its last point, and not by its extremes.
  job::SeriesSummary summary() const {
    job::SeriesSummary summary;
    if (const auto last = file ? file->last(number) : std::nullopt) summary.add(*last);
    return summary;
  }
};

void stream_one(const std::string& metric, const std::vector<SpilledSeries*>& repeats,
                const OnStretch& on_stretch) {
  constexpr std::size_t longest_stretch = 8192;
  std::vector<CurvePoint> stretch;
  const auto add = [&](CurvePoint point) {
    if (stretch.size() == longest_stretch) on_stretch(metric, std::exchange(stretch, {}));
    stretch.push_back(point);
  };
  std::vector<SpillFile::Cursor> cursors;
  cursors.reserve(repeats.size());
  for (const SpilledSeries* series : repeats)
    cursors.push_back(series->file->points(series->number));
  if (cursors.size() > 1) {
    job::stream_mean(std::move(cursors), add);
  } else {
    while (const auto point = cursors.front()()) add(*point);
  }
  on_stretch(metric, stretch);
}

void stream_through_file(const Path& run_dir, const std::vector<std::string>& metrics,
                         const OnStretch& on_stretch) try {
  SpillFile file;
  std::int64_t count = 0;
  job::SeriesSet<SpilledSeries> all(
      [&, keys = keys_behind(metrics)](std::string_view /*writer*/, std::string_view key) {
        return SpilledSeries{keys.contains(key) ? &file : nullptr, ++count};
      });
  job::MetricsReader({run_dir}).read([&](const job::MetricPoint& point) { all.add(point); });
  const auto named = all.named().series;
  for (const std::string& metric : metrics) {
    if (const auto found = named.find(metric); found != named.end())
      stream_one(metric, found->second, on_stretch);
  }
} catch (const SQLite::Exception& failure) {
  SpillFile::fail(failure);
}

}  // namespace

void stream_curves(const Path& run_dir, const std::vector<std::string>& metrics,
                   const OnStretch& on_stretch) {
  constexpr std::uint64_t most_bytes_for_memory = 1 << 20;
  if (job::size_of_metrics({run_dir}) > most_bytes_for_memory)
    return stream_through_file(run_dir, metrics, on_stretch);
  CurveReader curves(run_dir, metrics);
  curves.update();
  for (const std::string& metric : metrics) {
    if (const auto points = curves.points(metric); !points.empty()) on_stretch(metric, points);
  }
}

}  // namespace xrun::results
