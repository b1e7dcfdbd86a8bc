#pragma once

#include <map>
#include <optional>

#include "job/metrics/reader.hpp"
#include "node/clock.hpp"
#include "node/messages.hpp"

namespace xrun::node {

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
  void update(const message::Silence& silence);
  void forget(int rank) { ranks_.erase(rank); }
  std::optional<Hang> check();

 private:
  struct Rank {
    Seconds last_active;
    Seconds last_answer;
  };

  std::function<Seconds()> now_;
  job::MetricsReader metrics_;
  Seconds timeout_;
  Seconds last_metric_{0};
  std::map<int, Rank> ranks_;
};

}  // namespace xrun::node
