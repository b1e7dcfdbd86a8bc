#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "xrun/job/layout.hpp"

// A job's coordinator records in events.jsonl what happens to the job.
namespace xrun::job {

// Only a run that was imported has the status `unknown`.
enum class Status { queued, running, succeeded, failed, cancelled, pruned, lost, unknown };

std::string_view status_name(Status status);
std::optional<Status> parse_status(std::string_view name);
inline bool has_ended(Status status) {
  return status != Status::queued && status != Status::running;
}

struct RankRecord {
  int rank = 0;
  std::string host;
  std::optional<int> exit_code;  // neither this nor `signal` is set while the rank runs
  std::optional<int> signal;
  std::string report;        // the JSON object that the program wrote to XRUN_REPORT
  std::string python_start;  // "warm", or "cold, because" and a reason; empty for other programs
};

// Why an attempt did not succeed: the first cause, not what followed from it.
struct Failure {
  std::string reason;  // a whole sentence without its full stop
  std::optional<int> rank;
  std::string host;
  std::optional<int> exit_code;
  std::optional<int> signal;
  std::string log;  // the rank's last lines
};

struct Outcome {
  Status status = Status::succeeded;
  // A signal or the loss of a node stopped the job from outside. A scheduler may run it again, so
  // the driver decides its final status.
  bool interrupted = false;
  std::optional<Failure> failure;

  // Returns the code as a shell reports it, or nothing if no program's exit decided the outcome.
  std::optional<int> exit_code() const;
};

struct Attempt {
  double started = 0;
  std::optional<double> ended;
  std::vector<RankRecord> ranks;
  std::optional<Failure> failure;
};

// What a script has made of the parts of its config that only it can resolve.
struct SettledConfig {
  std::string config;  // frozen YAML; empty if it is the spec's
  std::string pins;    // JSON: the result of each call of a resolver, for other ranks and attempts
};

struct History {
  std::optional<SettledConfig> settled;
  std::vector<Attempt> attempts;
  std::optional<Outcome> outcome;   // unset unless the last attempt ended the job
  int restarts_used = 0;            // since the job last ended without an interruption
  std::uint64_t metrics_bytes = 0;  // the size of its metrics files when it last finished
};

// Returns an empty history if the job has not started.
History read_history(const JobDir& dir);

}  // namespace xrun::job
