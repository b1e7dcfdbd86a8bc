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

void read_log(const JobDir& dir, const MetricsLog& log, LogPosition& position,
              const OnPoint& on_point) {
  const Path file = dir.path / log.name;
  if (log.format == MetricsLog::Format::csv) return read_csv_log(file, position, on_point);
  if (log.format == MetricsLog::Format::tensorboard)
    return read_event_file(file, position, on_point);
  const std::uint64_t end = read_lines(
      file, position.offset, [&](std::string_view line) { parse_metrics_line(line, on_point); });
  if (end != position.offset) position = {end, digest_before(file, end)};
}

// The steps that some logs have for each key.
using Coverage = ByKey<StepSet>;

void cover(Coverage& coverage, const MetricPoint& point) {
  if (point.step) entry_of(coverage, point.key).add(*point.step);
}

bool is_covered(std::vector<Coverage>& sources, const MetricPoint& point) {
  return point.step && std::ranges::any_of(sources, [&](Coverage& coverage) {
           const auto found = coverage.find(point.key);
           return found != coverage.end() && found->second.has(*point.step);
         });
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

  // A better source has usually logged a point's key and step since the last call too. Only if it
  // has not are the better sources read again from their start. So the cursor holds no steps.
  std::vector<Coverage> better;
  bool knows_all = true;
  for (auto first = logs.begin(); first != logs.end();) {
    const auto last = std::ranges::upper_bound(logs, first->format, {}, &MetricsLog::format);
    Coverage passed;
    const auto offer = [&](const MetricPoint& point) {
      if (is_covered(better, point)) return;
      if (!std::exchange(knows_all, true)) {
        better.assign(1, Coverage());
        for (const MetricsLog& log : std::span(logs.begin(), first)) {
          LogPosition start;
          read_log(dir_, log, start, [&](const MetricPoint& old) { cover(better[0], old); });
        }
        if (is_covered(better, point)) return;
      }
      if (last != logs.end()) cover(passed, point);
      on_point(point);
    };
    bool was_read = false;
    for (const MetricsLog& log : std::span(first, last)) {
      LogPosition& position = positions_[digest(log.name)];
      was_read = was_read || position.offset > 0;
      read_log(dir_, log, position, offer);
    }
    better.push_back(std::move(passed));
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
