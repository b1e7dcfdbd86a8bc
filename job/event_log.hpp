#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "xrun/job/events.hpp"

namespace xrun::job {

// Writes a job's events. A job has only one writer at a time.
class EventLog {
 public:
  explicit EventLog(const JobDir& dir) : file_(dir.events()) {}

  // `hosts` has an entry for each rank.
  void attempt_started(int attempt, const std::vector<std::string>& hosts);
  void rank_ended(const RankRecord& rank);
  void settled(const SettledConfig& config);
  // Records that the attempt is over and that another follows.
  void restarting(const Failure& cause, bool uses_restart);
  void finished(const Outcome& outcome, std::uint64_t metrics_bytes = 0);

 private:
  AppendFile file_;
};

}  // namespace xrun::job
