#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "xrun/config/value.hpp"
#include "xrun/error.hpp"
#include "xrun/job/events.hpp"
#include "xrun/rank.hpp"

namespace xrun {

// Runs on every rank, and fails the job by throwing. The result must fit in 128 KiB as text; what
// is larger belongs in Rank::output_dir.
using Function = std::function<config::Value(const Rank&)>;

// Names the functions that launch() can start. Call it once, first in main(), whatever the command
// line: in a process that xrun has started it does that process's work, and exits.
void init(const std::map<std::string, Function>& functions = {});

struct LaunchOptions {
  int ranks = 1;              // in all
  int nodes = 1;              // each gets an equal share of the ranks
  config::Value::Map config;  // becomes Rank::config as it is, with nothing interpolated
  std::string launcher = "local";
  config::Value::Map settings;  // the launcher's keys, such as {"time", "2h"}
  std::filesystem::path root;   // of runs; by default $XRUN_ROOT, or ./runs
  std::stop_token stop;         // cancels the job
};

struct RankResult {
  std::optional<config::Value> value;  // set if the function returned
  std::string error;                   // if not: its exception's text, or why the rank ended
  std::string host;
};

struct LaunchResult {
  std::string id;  // the run's, for `xrun show` and `xrun logs`
  std::filesystem::path dir;
  job::Status status = job::Status::lost;
  std::string error;  // the first cause, unless the job succeeded
  std::vector<RankResult> ranks;

  bool succeeded() const { return status == job::Status::succeeded; }
};

// Runs a function as one job, and returns when that has ended. When a rank fails, the others are
// stopped. If the caller dies, the job is cancelled.
//
// Threads may call it at once. It leaves the caller's signals, directory and environment alone.
// Throws a UsageError for bad options, without init(), and in a worker; and an Error if the job
// could not be submitted or followed.
LaunchResult launch(const std::string& function, const LaunchOptions& options = {});

}  // namespace xrun
