#include "job/metrics/reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "base/files.hpp"
#include "base/text.hpp"
#include "job/imported.hpp"

namespace xrun::job {
namespace {

// If a file no longer gives the same, the program has written it anew.
std::string check_of(const Path& file, std::uint64_t offset) {
  constexpr std::uint64_t sample = 4096;
  if (offset <= 2 * sample) return digest(read_file(file, 0, offset).value_or(""));
  return digest(read_file(file, 0, sample).value_or("") +
                read_file(file, offset - sample, sample).value_or(""));
}

void read_log(const MetricsLog& log, const LogPart& part, LogPosition& position,
              const OnPoint& on_point) {
  switch (log.format) {
    case MetricsLog::Format::lines:
      return read_lines_log(part, position, on_point);
    case MetricsLog::Format::csv:
      return read_csv_log(part, position, on_point);
    case MetricsLog::Format::tensorboard:
      return read_event_file(part, log.subfolder, position, on_point);
  }
}

}  // namespace

std::uint64_t size_of_metrics(const JobDir& dir) {
  std::uint64_t size = 0;
  for (const MetricsLog& log : find_metrics_logs(dir).logs) size += size_of(dir.path / log.name);
  return size;
}

std::uint64_t sync_metrics(const JobDir& dir) {
  std::uint64_t size = 0;
  std::vector<Path> files;
  for (const MetricsLog& log : find_metrics_logs(dir).logs)
    size += size_of(files.emplace_back(dir.path / log.name));
  if (size > 0) sync_to_disk(files);
  return size;
}

MetricsReader::MetricsReader(JobDir dir, std::string_view cursor) : dir_(std::move(dir)) {
  for (const std::string& entry : split(cursor, ' ')) {
    const auto parts = split(entry, ':');
    if (parts.size() != 7) continue;
    const auto number = [&](std::size_t i) { return parse_index(parts[i]).value_or(0); };
    positions_[parts[0]] = {number(1), parts[2],      number(3),
                            number(4), number(5) > 0, number(6) > 0};
  }
}

std::string MetricsReader::cursor() const {
  std::vector<std::string> entries;
  for (const auto& [name, at] : positions_) {
    if (at.offset == 0) continue;
    entries.push_back(fmt::format("{}:{}:{}:{}:{}:{:d}:{:d}", name, at.offset, at.check, at.header,
                                  at.unread, at.took_open_line, at.is_out_of_order));
  }
  return join(entries, " ");
}

void MetricsReader::read(const OnPoint& on_point, const History* history) {
  // The job's state is read before the logs are measured, and they before the restarts are read. So
  // an ended job's logs are whole, and no point belongs to a restart that is noted later.
  look_at_job(history);
  std::vector<MetricsLog> logs = found_.logs;
  // This is no log of the program's, so it counts in no size and is not synced. Its steps are
  // seconds, so it needs a writer that no log of the program's can have.
  logs.push_back({MetricsLog::Format::lines, JobDir().system_metrics(), "system"});
  LogEnds now;
  for (const MetricsLog& log : logs) now[digest(log.name)].size = size_of(dir_.path / log.name);
  std::vector<LogEnds> ends = noted_restarts(dir_);
  ends.push_back(std::move(now));
  const int unnoted = std::max(0, state_.attempts - static_cast<int>(ends.size()));
  notices_ = continue_writers(logs, ends, unnoted);
  notices_.insert(notices_.end(), found_.notices.begin(), found_.notices.end());

  const std::vector<OpenLog> opened = open(logs, unnoted, on_point);
  forget_what_was_rewritten(opened, on_point);
  std::map<std::string_view, const OpenLog*> last_begun;  // of each writer's logs
  for (const OpenLog& each : opened) {
    if (each.position->offset > 0) last_begun[each.log->writer] = &each;
  }
  for (int noted = 0; std::cmp_less(noted, ends.size()); ++noted) {
    for (const OpenLog& each : opened) {
      const MetricsLog& log = *each.log;
      LogPosition& position = *each.position;
      const auto end = ends[noted].find(each.name_digest);
      const std::uint64_t before = position.offset;
      if (end == ends[noted].end() || end->second.size <= before ||
          !end->second.still_holds_for(each.file))
        continue;
      const LogPart part{each.file, end->second.size, is_final() && &ends[noted] == &ends.back()};
      read_log(log, part, position, [&](MetricPoint point) {
        point.restarts += noted > 0 ? noted + unnoted : log.first_attempt;
        if (point.writer.empty() && point.kind != MetricPoint::Kind::forget) {
          point.writer = log.writer;
          point.unnoted_restarts = noted > 0 ? 0 : log.unnoted_restarts;
        }
        on_point(point);
      });
      if (position.offset == before) continue;
      position.check = check_of(each.file, position.offset);
      const auto later = last_begun.find(log.writer);
      if (later != last_begun.end() && later->second > &each) position.is_out_of_order = true;
    }
  }
  for (const OpenLog& each : opened) note_problems(each);
}

void MetricsReader::look_at_job(const History* history) {
  const JobState before = state_;
  const std::uint64_t events_size = history != nullptr ? 0 : size_of(dir_.events());
  if (std::exchange(events_size_, events_size) != events_size || history != nullptr) {
    const History known = history != nullptr ? *history : read_history(dir_);
    const auto has_signal = [](const RankRecord& rank) { return rank.signal.has_value(); };
    state_ = {static_cast<int>(known.attempts.size()), known.outcome.has_value(),
              known.outcome && std::ranges::any_of(known.attempts.back().ranks, has_signal)};
  }
  // No event tells of the end of a run that was imported.
  if (state_.attempts == 0 && !state_.has_ended)
    state_.has_ended = ForeignRun::at(dir_.path).has_value();
  // A reader that follows a job with very many files spends a twentieth of its time searching.
  const auto start = std::chrono::steady_clock::now();
  if (state_ == before && start < next_search_) return;
  found_ = find_metrics_logs(dir_);
  const auto took = std::chrono::steady_clock::now() - start;
  if (found_.entries > 1000) next_search_ = start + 20 * took;
}

// If a log that has been read is gone, or has come to continue another, all is read again.
std::vector<MetricsReader::OpenLog> MetricsReader::open(const std::vector<MetricsLog>& logs,
                                                        int unnoted, const OnPoint& on_point) {
  auto known = std::exchange(positions_, {});
  std::vector<OpenLog> opened;
  for (const MetricsLog& log : logs) {
    const std::string key =
        digest(fmt::format("{} {} {} {}", log.name, log.writer, log.first_attempt, unnoted));
    positions_.insert(known.extract(key));
    opened.push_back({&log, dir_.path / log.name, digest(log.name), &positions_[key]});
  }
  if (std::ranges::any_of(known, [](const auto& entry) { return entry.second.offset > 0; })) {
    for (auto& [key, position] : positions_) position = {};
    on_point({.kind = MetricPoint::Kind::forget});
  }
  return opened;
}

void MetricsReader::forget_what_was_rewritten(const std::vector<OpenLog>& logs,
                                              const OnPoint& on_point) const {
  std::set<std::string_view> writers;
  for (const OpenLog& each : logs) {
    const LogPosition& at = *each.position;
    if (at.offset == 0) continue;
    if (at.check != check_of(each.file, at.offset) || (at.is_out_of_order && state_.has_ended) ||
        (at.took_open_line && (!is_final() || size_of(each.file) > at.offset))) {
      // The job's own metrics.jsonl may be a copy that holds the points of any writer.
      writers.insert(&each == &logs.front() ? "" : std::string_view(each.log->writer));
    }
  }
  if (writers.contains("")) writers = {""};
  for (const OpenLog& each : logs) {
    if (writers.contains("") || writers.contains(each.log->writer)) *each.position = {};
  }
  for (const std::string_view writer : writers)
    on_point({.writer = writer, .kind = MetricPoint::Kind::forget});
}

void MetricsReader::note_problems(const OpenLog& open) {
  const std::string& name = open.log->name;
  if (open.log->format == MetricsLog::Format::csv && open.position->offset == 0) {
    if (const std::string problem = problem_of_csv_log(open.file); !problem.empty())
      notices_.push_back(fmt::format("no metrics were read from ./{}: {}", name, problem));
  }
  // Each attempt that did not end by itself may have left one torn line.
  const int torn = std::max(0, state_.attempts - 1) + (is_final() ? 0 : 1);
  if (std::cmp_greater(open.position->unread, torn)) {
    notices_.push_back(
        fmt::format("{} line(s) of ./{} are damaged or unclear, so metrics are missing",
                    open.position->unread, name));
  }
}

}  // namespace xrun::job
