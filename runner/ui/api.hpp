#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "runner/db/database.hpp"
#include "runner/ui/curve_cache.hpp"
#include "runner/ui/http.hpp"

namespace xrun::runner::ui {

// What the page asks about a root of runs; web/src/api.ts describes the answers. Any thread may
// call. A bad request is a UsageError or a NotFound, whose text is fit to show.
class Api {
 public:
  explicit Api(job::Path root) : root_(std::move(root)), database_(root_) {}

  Response overview(const Request& request);
  Response keys(const Request& request);
  Response runs(const Request& request);
  Response values(const Request& request);
  Response details(const Request& request);
  Response curves(const Request& request);
  Response folder(const Request& request);
  Response file(const Request& request);
  // At most `limit` bytes of a file: those after `from`, or else its last. X-Offset says which.
  Response tail(const Request& request);

 private:
  // The runs that the request names, less those that are gone. It is an error if all are.
  std::vector<Run> named_runs(const Request& request);
  job::Path dir_of_run(const Request& request);

  // These need the mutex.
  RunDatabase& current_database();
  // One with no name, if the request is about all runs.
  SweepSummary named_sweep(const Request& request);
  std::vector<Column> varying_keys(const SweepSummary& sweep, std::span<const Run> page);

  job::Path root_;
  CurveCache curves_;
  std::mutex mutex_;
  RunDatabase database_;
  std::chrono::steady_clock::time_point stale_after_;
  // For each sweep: how many runs it had, and the keys that differed between them.
  std::map<std::string, std::pair<int, std::vector<Column>>> varying_;
};

}  // namespace xrun::runner::ui
