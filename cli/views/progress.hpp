#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/terminal.hpp"
#include "cli/views/log_follower.hpp"
#include "job/metrics/reader.hpp"
#include "job/metrics/series_set.hpp"
#include "job/sweep.hpp"

namespace xrun::cli {

// Shows on stderr how a sweep's jobs are doing. It redraws in place on a terminal, and prints plain
// lines elsewhere. It reads only files, so it works whichever process drives the sweep.
class Progress {
 public:
  // Follows those of `jobs` that have not ended. With `echo`, it copies the output of the first
  // job's rank 0 to standard output.
  Progress(const job::SweepDir& dir, job::SweepState& state, const std::vector<int>& jobs,
           bool echo);

  // Follows one more job.
  void add(int index);
  void update();
  // Prints a notice, which later redrawing does not erase.
  void say(const std::string& text);
  // Shows what is left of the output, and clears the part that is redrawn.
  void close();
  bool all_ended() const { return watched_.empty(); }

 private:
  using Clock = std::chrono::steady_clock;
  struct Watched {
    std::optional<std::string> label;  // the swept overrides, read when first needed
    std::optional<job::MetricsReader> reader;
    job::SeriesSet<job::Tally> series;
    job::ByKey<double> last_values;
    job::Status status = job::Status::queued;
    std::size_t attempts = 0;
    Clock::time_point started;
    Clock::time_point last_line;
  };

  void refresh_job(int index, Watched& job);
  void announce_end(int index, Watched& job, const job::Outcome& outcome);
  std::string title(int index, Watched& job) const;
  std::string describe_running(int index, Watched& job) const;
  void print(const std::string& text);
  void erase_live_lines();
  void draw_live_lines();

  job::SweepDir dir_;
  job::SweepState& state_;
  Screen screen_ = Screen::of(stderr);
  std::map<int, Watched> watched_;
  std::size_t total_;
  std::map<job::Status, int> ended_;
  int echoed_job_ = 0;
  std::optional<LogFollower> echo_;
  std::string last_detail_;
  std::set<std::string> errors_told_;
  int failures_shown_ = 0;
  std::size_t live_lines_ = 0;
};

}  // namespace xrun::cli
