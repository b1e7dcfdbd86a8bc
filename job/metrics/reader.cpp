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

void read_log(const JobDir& dir, const MetricsLog& log, LogPosition& position, std::uint64_t end,
              const OnPoint& on_point) {
  const Path file = dir.path / log.name;
  if (log.format == MetricsLog::Format::csv) return read_csv_log(file, position, end, on_point);
  if (log.format == MetricsLog::Format::tensorboard)
    return read_event_file(file, position, end, on_point);
  const std::uint64_t next = read_lines(
      file, position.offset, [&](std::string_view line) { parse_metrics_line(line, on_point); },
      end);
  if (next != position.offset) position = {next, digest_before(file, next)};
}

Positions parse_positions(std::string_view text) {
  Positions positions;
  for (const std::string& entry : split(text, ' ')) {
    const auto parts = split(entry, ':');
    if (parts.size() == 3) positions[parts[0]] = {parse_index(parts[1]).value_or(0), parts[2]};
  }
  return positions;
}

std::string format_positions(const Positions& positions) {
  std::vector<std::string> entries;
  for (const auto& [name, position] : positions) {
    if (position.offset > 0)
      entries.push_back(fmt::format("{}:{}:{}", name, position.offset, position.header));
  }
  return join(entries, " ");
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

void note_restart(const JobDir& dir) {
  Positions ends;
  for (const MetricsLog& log : find_metrics_logs(dir)) {
    const std::uint64_t size = size_of(dir.path / log.name);
    ends[digest(log.name)] = {size, digest_before(dir.path / log.name, size)};
  }
  AppendFile(dir.restarts()).append(format_positions(ends) + '\n');
}

MetricsReader::MetricsReader(JobDir dir, std::string_view cursor)
    : dir_(std::move(dir)), positions_(parse_positions(cursor)) {}

void MetricsReader::read(const OnPoint& on_point, const std::function<void()>& on_rewrite) {
  const std::vector<MetricsLog> logs = find_metrics_logs(dir_);
  if (const LogPosition& lines = positions_[digest(logs[0].name)];
      on_rewrite && lines.offset > 0 &&
      lines.header != digest_before(dir_.metrics(), lines.offset)) {
    positions_.clear();
    on_rewrite();
  }
  // The files are measured first, so that no point belongs to a restart that is noted later.
  Positions ends;
  for (const MetricsLog& log : logs) ends[digest(log.name)].offset = size_of(dir_.path / log.name);
  int restarts = 0;
  const OnPoint pass_on = [&](MetricPoint point) {
    point.restarts += restarts;
    on_point(point);
  };
  read_lines(dir_.restarts(), 0, [&](std::string_view line) {
    read_to(parse_positions(line), logs, pass_on);
    ++restarts;
  });
  read_to(ends, logs, pass_on);
}

void MetricsReader::read_to(const Positions& ends, const std::vector<MetricsLog>& logs,
                            const OnPoint& on_point) {
  const auto read = [&](const MetricsLog& log, LogPosition& position, const OnPoint& take) {
    const auto end = ends.find(digest(log.name));
    if (end == ends.end()) return;
    // A file that a later attempt has written anew holds nothing of the earlier one.
    const auto& [offset, before] = end->second;
    if (before.empty() || before == digest_before(dir_.path / log.name, offset))
      read_log(dir_, log, position, offset, take);
  };
  if (logs.size() == 1) return read(logs[0], positions_[digest(logs[0].name)], on_point);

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
          read(log, start, [&](const MetricPoint& old) { cover(better[0], old); });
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
      read(log, position, offer);
    }
    better.push_back(std::move(passed));
    knows_all = knows_all && !was_read;
    first = last;
  }
}

std::string MetricsReader::cursor() const { return format_positions(positions_); }

}  // namespace xrun::job
