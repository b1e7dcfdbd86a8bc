#include "web/curve_cache.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace xrun::web {

std::vector<results::CurveLine> CurveCache::lines(const Path& run_dir, double started,
                                                  const results::CurveView& view) {
  const std::shared_ptr<Entry> entry = find(run_dir, started, view);
  const std::scoped_lock lock(entry->mutex);
  entry->reader.update();
  const std::size_t copies =
      entry->reader.repeats(view.metric) * (view.x == results::XAxis::step ? 1 : 2);
  entry->size = entry->reader.points(view.metric).size() * copies;
  return results::lines_of(entry->reader, view, started);
}

std::shared_ptr<CurveCache::Entry> CurveCache::find(const Path& run_dir, double started,
                                                    const results::CurveView& view) {
  constexpr std::size_t most_points = 16'000'000;
  constexpr std::size_t most_curves = 4000;
  const std::string key =
      fmt::format("{} {} {} {}", started, static_cast<int>(view.x), run_dir.string(), view.metric);
  const std::scoped_lock lock(mutex_);
  const auto known = std::ranges::find(entries_, key, &Entry::key);
  if (known != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, known);
    return entries_.front();
  }
  std::size_t kept = 0;
  for (const auto& entry : entries_) kept += entry->size;
  while (kept > most_points || entries_.size() >= most_curves) {
    kept -= std::min<std::size_t>(kept, entries_.back()->size);
    entries_.pop_back();
  }
  return entries_.emplace_front(new Entry{key, view.reader_for(run_dir)});
}

}  // namespace xrun::web
