#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "job/sweep.hpp"
#include "runner/sweep/launcher_set.hpp"
#include "runner/sweep/requests.hpp"

namespace xrun::runner {

// Takes a sweep's lock, unless another process has it or the sweep cannot be written to.
job::Fd try_to_lock_sweep(const job::SweepDir& dir);

// The one process in charge of a sweep. It hands jobs to their launchers, and records what jobs
// cannot: that they were never started, cancelled, pruned or lost.
class Driver {
 public:
  using Notice = std::function<void(const std::string&)>;

  Driver(launchers::EventLoop& loop, job::SweepDir dir, job::Fd lock, Notice notice);

  // Starts jobs for the first time, or again.
  void submit(const std::vector<launchers::Job>& jobs);
  // Starts those of these jobs that have neither succeeded nor been pruned, and are not alive.
  void resume(const std::vector<int>& indices);
  // Takes up the jobs that an earlier driver left unfinished, and looks at them once.
  void take_over();
  // From now on, acts on the requests of other commands.
  void serve_requests();
  // `as` is cancelled or pruned.
  void stop(const std::vector<int>& indices, job::Status as, const std::string& reason,
            bool at_once = false);

  // The unfinished jobs; with `local_only`, just those that cannot outlive this process.
  std::vector<int> unfinished(bool local_only = false);
  bool is_idle() const { return live_.empty(); }
  bool is_needed() const;
  const job::DriverRecord& record_of(int index) const { return records_.at(index); }

 private:
  void on_update(const launchers::JobUpdate& update);
  void conclude(int index, const std::optional<job::Outcome>& launchers_view);
  void serve(const Request& request);
  void store(int index);
  void tell_once(const std::string& text);
  int attempts_of(int index) const;

  launchers::EventLoop& loop_;
  job::SweepDir dir_;
  job::Fd lock_;
  Notice notice_;
  job::SweepManifest manifest_;
  job::SweepLog log_;
  std::vector<job::DriverRecord> records_;
  std::map<int, std::string> live_;  // the launcher of each unfinished job
  std::map<int, std::string> stop_reasons_;
  std::set<std::string> told_;
  LauncherSet launchers_;
  launchers::EventLoop::Watch requests_;
  launchers::EventLoop::Watch fail_fast_;
};

}  // namespace xrun::runner
