#pragma once

#include <fmt/format.h>
#include <utime.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/host.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "job/event_log.hpp"
#include "job/metrics/patterns.hpp"
#include "job/metrics/reader.hpp"
#include "job/secrets.hpp"
#include "node/clock.hpp"
#include "node/messages.hpp"
#include "node/usage_log.hpp"
#include "xrun/error.hpp"

// How the coordinator follows an attempt: it records it, and watches it for a hang.
namespace xrun::node {

// Writes a job's events and logs. Its owner holds the lease. A failed write throws an Error.
class Recorder {
 public:
  explicit Recorder(job::JobDir dir, config::Mask mask = config::Mask(),
                    const std::vector<std::string>& metric_patterns = {})
      : dir_(std::move(dir)), mask_(std::move(mask)), patterns_(metric_patterns), events_(dir_) {
    const job::History history = job::read_history(dir_);
    attempts_ = static_cast<int>(history.attempts.size());
    restarts_used_ = history.restarts_used;
    if (attempts_ > 0) started_ = history.attempts.front().started;
    if (history.settled) pins_ = history.settled->pins;
  }

  // Returns the attempt's number, which counts from 0 over the job's whole life.
  int begin_attempt(const std::vector<std::string>& hosts) {
    if (attempts_ > 0) {
      end_last_line_of_metrics();
      job::note_restart(dir_);
    }
    events_.attempt_started(attempts_, hosts);
    // Readers look again only at sweeps that have changed, and no driver may know of this attempt.
    if (attempts_ > 0) ::utime(dir_.path.parent_path().c_str(), nullptr);
    logs_.clear();
    usage_.emplace(dir_.system_metrics(), started_);
    allow_open_files(6 * hosts.size());
    for (int rank = 0; std::cmp_less(rank, hosts.size()); ++rank) {
      AppendFile file(dir_.log(rank));
      if (attempts_ > 0) file.append(fmt::format("--- xrun: restart {} ---\n", attempts_));
      logs_.push_back({std::move(file), size_of(dir_.log(rank))});
    }
    return attempts_++;
  }

  void output(int rank, std::string_view bytes) {
    if (rank < 0 || std::cmp_greater_equal(rank, logs_.size())) return;
    logs_[rank].guard.before_writing(dir_.log(rank), bytes, mask_);
    logs_[rank].file.append(bytes);
    if (rank == 0) take_printed_metrics(bytes);
  }

  // Returns the last lines that a rank wrote in this attempt.
  std::string log_tail(int rank, std::size_t lines = 20) const {
    if (rank < 0 || std::cmp_greater_equal(rank, logs_.size())) return "";
    return mask_.apply(last_lines(dir_.log(rank), lines, logs_[rank].start));
  }

  void rank_ended(const message::RankEnded& news) {
    if (news.record.rank == 0) take_printed_metrics("\n");
    events_.rank_ended(news.record);
    if (usage_) usage_->add(news);
  }

  void used(int member, const message::Usage& usage) {
    if (usage_) usage_->add(member, usage);
  }

  // Without pins, rank 0 has ended before it settled anything.
  void settled(const job::SettledConfig& config) {
    if (config.pins.empty()) return;
    pins_ = config.pins;
    if (!config.config.empty() || config.pins != "{}") events_.settled(config);
  }

  const std::optional<std::string>& pins() const { return pins_; }

  void restarting(const job::Failure& cause, bool uses_restart) {
    end_usage();
    events_.restarting(cause, uses_restart);
    restarts_used_ += uses_restart ? 1 : 0;
  }

  void finished(const job::Outcome& outcome) {
    if (size_of(dir_.events()) == 0) {
      throw Error(fmt::format(
          "the program removed xrun's own files in {}. Have it clear a subfolder instead.",
          dir_.path.string()));
    }
    end_last_line_of_metrics();
    end_usage();
    // A power cut must not leave a job that has succeeded without its results.
    const std::uint64_t metrics_bytes = job::sync_metrics(dir_);
    events_.finished(outcome, metrics_bytes);
    if (metrics_bytes > 0) sync_to_disk(std::array{dir_.events(), dir_.path});
  }

  int restarts_used() const { return restarts_used_; }

 private:
  struct Log {
    AppendFile file;
    std::uint64_t start = 0;  // where this attempt's lines begin
    job::LogGuard guard;
  };

  void end_usage() {
    if (usage_) usage_->write_totals();
    usage_.reset();
  }

  void take_printed_metrics(std::string_view bytes) {
    if (const std::string lines = patterns_.take(bytes); !lines.empty())
      AppendFile(dir_.metrics()).append(lines);
  }

  // Readers wait for a line's newline, and without it the next attempt would continue that line.
  void end_last_line_of_metrics() const {
    try {
      if (size_of(dir_.metrics()) == 0) return;
      AppendFile(dir_.metrics()).append("");
    } catch (const Error&) {
      return;  // the file is the program's, which may have made it read-only
    }
  }

  job::JobDir dir_;
  config::Mask mask_;
  job::MetricPatterns patterns_;
  std::optional<std::string> pins_;
  job::EventLog events_;
  std::vector<Log> logs_;
  std::optional<UsageLog> usage_;
  double started_ = Seconds(std::chrono::system_clock::now().time_since_epoch()).count();
  int attempts_ = 0;
  int restarts_used_ = 0;
};

// Tells when a job has given no output, metric or heartbeat for too long.
class HangWatch {
 public:
  struct Hang {
    int rank = 0;  // the one that went quiet first
    Seconds quiet;
  };

  HangWatch(const Clock& clock, const job::JobDir& dir, Seconds timeout)
      : now_(clock.now), metrics_(dir), timeout_(timeout) {}

  // Returns how often the caller should probe the supervisors and call check().
  Seconds interval() const { return timeout_ / 10; }

  void update(const message::Silence& silence) {
    const Seconds now = now_();
    for (const auto& [rank, quiet] : silence.ranks) ranks_[rank] = {now - quiet, now};
  }

  void forget(int rank) { ranks_.erase(rank); }

  std::optional<Hang> check() {
    try {
      metrics_.read([this](const job::MetricPoint& point) {
        if (!job::is_system_metric(point.key)) last_metric_ = now_();
      });
    } catch (const Error&) {
      return std::nullopt;  // unreadable metrics may hide activity, so this is no hang
    }
    // A check that comes late has waited for the file server, and so may the ranks have.
    const Seconds now = now_();
    if (now - std::exchange(last_check_, now) > (2 * interval()) + Seconds(5)) end_of_pause_ = now;
    if (end_of_pause_ && now - *end_of_pause_ < timeout_) return std::nullopt;
    std::optional<Hang> first;
    for (const auto& [number, rank] : ranks_) {
      const Seconds active =
          number == 0 ? std::max(rank.last_active, last_metric_) : rank.last_active;
      // Silence is measured up to the last answer, so that a late answer does not count as a hang.
      if (rank.last_answer - active < timeout_) return std::nullopt;
      const Seconds quiet = now_() - active;
      if (!first || quiet > first->quiet) first = {number, quiet};
    }
    return first;
  }

 private:
  struct Rank {
    Seconds last_active;
    Seconds last_answer;
  };

  std::function<Seconds()> now_;
  job::MetricsReader metrics_;
  Seconds timeout_;
  Seconds last_metric_{0};
  Seconds last_check_ = now_();
  std::optional<Seconds> end_of_pause_;
  std::map<int, Rank> ranks_;
};

}  // namespace xrun::node
