#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "job/metrics/restarts.hpp"
#include "xrun/job/events.hpp"

namespace xrun::job {

// Returns the size of all files that a MetricsReader reads.
std::uint64_t size_of_metrics(const JobDir& dir);
// Syncs those files to disk, and returns their size.
std::uint64_t sync_metrics(const JobDir& dir);

// Reads the metrics under a job's directory as they arrive.
class MetricsReader {
 public:
  // `cursor` is empty, or what cursor() returned earlier.
  explicit MetricsReader(JobDir dir, std::string_view cursor = {});

  // Passes on what is new since the last call, attempt by attempt. However the calls are timed,
  // once the job has ended the points give the same series. A caller that has just read the job's
  // history may give it.
  void read(const OnPoint& on_point, const History* history = nullptr);
  std::string cursor() const;
  // Tells what the last read() had to leave out, or to guess.
  const std::vector<std::string>& notices() const { return notices_; }
  bool job_has_ended() const { return state_.has_ended; }

 private:
  struct JobState {
    int attempts = 0;
    bool has_ended = false;
    bool was_killed = false;  // so a last line with no newline may be torn

    bool operator==(const JobState&) const = default;
  };

  struct OpenLog {
    const MetricsLog* log = nullptr;
    Path file;
    std::string name_digest;
    LogPosition* position = nullptr;
  };

  void look_at_job(const History* history);
  std::vector<OpenLog> open(const std::vector<MetricsLog>& logs, int unnoted,
                            const OnPoint& on_point);
  void forget_what_was_rewritten(const std::vector<OpenLog>& logs, const OnPoint& on_point) const;
  void note_problems(const OpenLog& open);
  bool is_final() const { return state_.has_ended && !state_.was_killed; }

  JobDir dir_;
  std::map<std::string, LogPosition> positions_;  // by a digest of a log's name and its part
  JobState state_;
  std::uint64_t events_size_ = 0;
  FoundLogs found_;
  std::chrono::steady_clock::time_point next_search_;
  std::vector<std::string> notices_;
};

}  // namespace xrun::job
