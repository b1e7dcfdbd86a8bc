#include "job/metrics/reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>

#include "base/files.hpp"
#include "base/text.hpp"
#include "job/metrics/logs.hpp"
#include "job/metrics/step_set.hpp"

namespace xrun::job {
namespace {

std::string digest_before(const Path& file, std::uint64_t offset) {
  const std::uint64_t length = std::min<std::uint64_t>(offset, 256);
  return digest(read_file(file, offset - length, length).value_or(""));
}

void read_metrics_lines(const Path& file, LogPosition& position, const OnPoint& on_point) {
  const std::uint64_t end = read_lines(
      file, position.offset, [&](std::string_view line) { parse_metrics_line(line, on_point); });
  if (end != position.offset) position = {end, digest_before(file, end)};
}

void read_log(const JobDir& dir, const MetricsLog& log, LogPosition& position,
              const OnPoint& on_point) {
  const Path file = dir.path / log.name;
  switch (log.format) {
    case MetricsLog::Format::lines:
      read_metrics_lines(file, position, on_point);
      break;
    case MetricsLog::Format::csv:
      read_csv_log(file, position, on_point);
      break;
    case MetricsLog::Format::tensorboard:
      read_event_file(file, position, on_point);
      break;
  }
}

// The steps that some sources have for each key.
class Coverage {
 public:
  // One that no worse source follows needs only each key's last point.
  explicit Coverage(bool keeps_steps = true) : keeps_steps_(keeps_steps) {}

  void add(const MetricPoint& point) {
    if (!point.step) return;
    auto found = series_.find(point.key);
    if (found == series_.end()) found = series_.emplace(point.key, Series()).first;
    Series& series = found->second;
    if (keeps_steps_) series.steps.add(*point.step);
    series.last = {found->first, point.step, point.value};
  }

  // Must follow add(), before has().
  void sort() {
    for (auto& [key, series] : series_) series.steps.sort();
  }

  bool has(const MetricPoint& point) const {
    const auto found = series_.find(point.key);
    return found != series_.end() && point.step && found->second.steps.has(*point.step);
  }

  // Takes in the points of a worse source. Where they only filled gaps, the key's latest value is
  // passed on once more, so that it stays the last.
  void merge(const Coverage& worse, const OnPoint& on_point) {
    for (const auto& [key, added] : worse.series_) {
      auto& [own_key, series] = *series_.try_emplace(key).first;
      series.steps.add(added.steps);
      if (added.last.step < series.last.step) {
        on_point(series.last);
      } else {
        series.last = {own_key, added.last.step, added.last.value};
      }
    }
    sort();
  }

 private:
  struct Series {
    StepSet steps;
    MetricPoint last;
  };

  bool keeps_steps_;
  std::map<std::string, Series, std::less<>> series_;
};

Coverage coverage_of(const JobDir& dir, std::span<const MetricsLog> logs) {
  Coverage coverage;
  for (const MetricsLog& log : logs) {
    LogPosition start;
    read_log(dir, log, start, [&](const MetricPoint& point) { coverage.add(point); });
  }
  coverage.sort();
  return coverage;
}

}  // namespace

std::uint64_t size_of_metrics(const JobDir& dir) {
  std::uint64_t size = 0;
  for (const MetricsLog& log : find_metrics_logs(dir)) size += size_of(dir.path / log.name);
  return size;
}

MetricsReader::MetricsReader(JobDir dir, std::string_view cursor) : dir_(std::move(dir)) {
  for (const std::string& entry : split(cursor, ' ')) {
    const auto parts = split(entry, ':');
    if (parts.size() == 3) positions_[parts[0]] = {parse_index(parts[1]).value_or(0), parts[2]};
  }
}

void MetricsReader::read(const OnPoint& on_point, const std::function<void()>& on_rewrite) {
  const std::vector<MetricsLog> logs = find_metrics_logs(dir_);
  if (const LogPosition& lines = positions_[digest(logs[0].name)];
      on_rewrite && lines.offset > 0 &&
      lines.header != digest_before(dir_.metrics(), lines.offset)) {
    positions_.clear();
    on_rewrite();
  }
  if (logs.size() == 1) return read_log(dir_, logs[0], positions_[digest(logs[0].name)], on_point);

  // A point's twin has mostly arrived in this same call. Only for one that has not are the better
  // sources read again from their start, so that the cursor need not hold their steps.
  Coverage better;
  bool knows_all = true;
  for (auto first = logs.begin(); first != logs.end();) {
    const auto last = std::ranges::upper_bound(logs, first->format, {}, &MetricsLog::format);
    Coverage passed(last != logs.end());
    const auto offer = [&](const MetricPoint& point) {
      if (better.has(point)) return;
      if (!std::exchange(knows_all, true)) {
        better = coverage_of(dir_, {logs.begin(), first});
        if (better.has(point)) return;
      }
      passed.add(point);
      on_point(point);
    };
    bool was_read = false;
    for (const MetricsLog& log : std::span(first, last)) {
      LogPosition& position = positions_[digest(log.name)];
      was_read = was_read || position.offset > 0;
      read_log(dir_, log, position, offer);
    }
    better.merge(passed, on_point);
    knows_all = knows_all && !was_read;
    first = last;
  }
}

std::string MetricsReader::cursor() const {
  std::vector<std::string> entries;
  for (const auto& [name, position] : positions_) {
    if (position.offset > 0)
      entries.push_back(fmt::format("{}:{}:{}", name, position.offset, position.header));
  }
  return join(entries, " ");
}

}  // namespace xrun::job
