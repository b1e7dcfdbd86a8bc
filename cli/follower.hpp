#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "cli/views/progress.hpp"
#include "results/database.hpp"
#include "runner/driver/driver.hpp"
#include "runner/search/search.hpp"

namespace xrun::cli {

// Starts an xrun command that outlives a logout. It inherits `lock`, if there is one.
void start_in_background(const job::SweepDir& dir, const std::string& command, int lock = -1);

// Follows a sweep, or one job of it, for a command. It becomes the driver whenever there is none.
// It handles Ctrl-C, SIGTERM and SIGHUP for as long as it lives.
class Follower {
 public:
  struct Counts {
    int all = 0;
    int unfinished = 0;
    int unsuccessful = 0;
  };

  explicit Follower(results::Selection selection);

  // Drives a new sweep.
  void submit(Fd lock, const std::vector<launchers::Job>& jobs);
  // Returns when the request has been served, by whoever drives.
  void ask(const std::string& action, int trials = 0);
  // Waits until the local jobs of a dead driver have stopped, since only then can they run again.
  void wait_for_orphans();
  // Shows progress until the jobs have ended. With `echo`, a single job's output too.
  void follow(bool echo);
  // Shows nothing, and calls `on_tick` often until the jobs have ended.
  void follow_quietly(const std::function<void()>& on_tick);

  // From now on, ask() starts a driver in the background instead of becoming it.
  void leave_driving_to_background();
  // Releases the sweep, and starts a driver in the background if its jobs need one.
  void hand_over();

  Counts count_outcomes();
  bool was_interrupted() const { return interrupted_; }

 private:
  void become_driver(Fd lock, bool is_new);
  void stop_driving();
  void take_over_if_free();
  void run_until(const std::function<bool()>& done, const std::function<void()>& on_tick);
  void notice_new_trials();
  bool expects_trials() const;
  void interrupt(int signal);

  results::Selection selection_;
  job::SweepManifest manifest_;
  job::SweepState state_;
  std::vector<int> jobs_;
  EventLoop loop_;
  std::optional<Progress> progress_;
  std::optional<runner::Driver> driver_;
  std::optional<runner::Search> search_;
  std::vector<EventLoop::Watch> signals_;
  bool interrupted_ = false;
  bool may_drive_ = true;
};

}  // namespace xrun::cli
