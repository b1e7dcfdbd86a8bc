#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

#include "job/metrics/reader.hpp"
#include "node/messages.hpp"

namespace xrun::node {

// Tells when a job has given no output, metric or heartbeat for too long.
class HangWatch {
 public:
  struct Hang {
    int rank = 0;  // the one that went quiet first
    Seconds quiet;
  };

  HangWatch(const job::JobDir& dir, Seconds timeout) : metrics_(dir), timeout_(timeout) {}

  // How often supervisors should be probed, and check() called.
  Seconds interval() const { return timeout_ / 10; }
  void update(const message::Silence& silence);
  void forget(int rank) { ranks_.erase(rank); }
  std::optional<Hang> check();

 private:
  using Clock = std::chrono::steady_clock;
  using Time = std::chrono::time_point<Clock, Seconds>;
  struct Rank {
    Time active;
    Time asked;
  };

  job::MetricsReader metrics_;
  Seconds timeout_;
  Time last_metric_;
  std::map<int, Rank> ranks_;
};

}  // namespace xrun::node
