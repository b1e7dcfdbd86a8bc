#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

#include "job/metrics.hpp"
#include "launchers/node/messages.hpp"

namespace xrun::launchers {

// Tells when a job has given no output, metric or heartbeat for too long.
class HangWatch {
 public:
  struct Hang {
    int rank = 0;  // the one that went quiet first
    job::Seconds quiet;
  };

  HangWatch(const job::JobDir& dir, job::Seconds timeout) : metrics_(dir), timeout_(timeout) {}

  // How often supervisors should be probed, and check() called.
  job::Seconds interval() const { return timeout_ / 10; }
  void update(const message::Silence& silence);
  void forget(int rank) { ranks_.erase(rank); }
  std::optional<Hang> check();

 private:
  using Clock = std::chrono::steady_clock;
  using Time = std::chrono::time_point<Clock, job::Seconds>;
  struct Rank {
    Time active;
    Time asked;
  };

  job::MetricsReader metrics_;
  job::Seconds timeout_;
  Time last_metric_;
  std::map<int, Rank> ranks_;
};

}  // namespace xrun::launchers
