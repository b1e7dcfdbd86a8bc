#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "job/event_log.hpp"

namespace xrun::node {

// Writes a job's events and logs. Its owner holds the lease. A failed write throws an Error.
class Recorder {
 public:
  explicit Recorder(job::JobDir dir);

  // Returns the attempt's number, which counts from 0 over the job's whole life.
  int begin_attempt(const std::vector<std::string>& hosts);
  void output(int rank, std::string_view bytes);
  // Returns the last lines that a rank wrote in this attempt.
  std::string log_tail(int rank) const;
  void rank_ended(const job::RankRecord& rank) { events_.rank_ended(rank); }
  void restarting(const job::Failure& cause, bool uses_restart);
  void finished(const job::Outcome& outcome);

  int restarts_used() const { return restarts_used_; }

 private:
  struct Log {
    AppendFile file;
    std::uint64_t start = 0;  // where this attempt's lines begin
  };

  job::JobDir dir_;
  job::EventLog events_;
  std::vector<Log> logs_;
  int attempts_ = 0;
  int restarts_used_ = 0;
};

}  // namespace xrun::node
