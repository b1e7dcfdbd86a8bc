#pragma once

#include <span>
#include <string>
#include <vector>

#include "job/metrics/logs.hpp"

// Tells which attempt of a job logged what.
namespace xrun::job {

// Where a log ended when a later attempt began.
struct LogEnd {
  std::uint64_t size = 0;
  std::string last_bytes;  // their digest; empty if it is the log's present end

  // A file that a later attempt has written anew holds nothing of the earlier one.
  bool still_holds_for(const Path& file) const;
};

// The ends of all logs at one moment, by the digest of their names.
using LogEnds = std::map<std::string, LogEnd>;

// Notes where the logs end now, so that readers can tell the next attempt's points from these.
void note_restart(const JobDir& dir);
// Returns what has been noted, oldest first.
std::vector<LogEnds> noted_restarts(const JobDir& dir);

// Many loggers make a new folder at each start, with a version or a time in its name. This gives
// such a folder's logs the writer that they continue. `ends` has one entry for each attempt, the
// present one too, except for `unnoted` restarts that came before the first. Returns notices.
std::vector<std::string> continue_writers(std::span<MetricsLog> logs, std::span<const LogEnds> ends,
                                          int unnoted);

}  // namespace xrun::job
