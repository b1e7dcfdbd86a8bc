#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "results/database.hpp"
#include "web/curve_cache.hpp"
#include "web/http.hpp"

namespace xrun::web {

// Answers the page's requests, in the forms that page/src/api.ts describes. Any thread may call.
class Api {
 public:
  explicit Api(Path root) : root_(std::move(root)), database_(root_) {}

  // These are about many runs at once.
  Response overview(const Request& request);
  Response keys(const Request& request);
  Response runs(const Request& request);
  Response values(const Request& request);

  // These are about the runs that the request names.
  Response details(const Request& request);
  Response curves(const Request& request);

  // These are about the files of one run, and are in files_api.cpp.
  Response folder(const Request& request);
  Response file(const Request& request);
  // Gives at most `limit` bytes of a file: those after `from`, or else its last. The header
  // X-Offset says where they start.
  Response tail(const Request& request);

 private:
  // Locks the database, and takes in all that was in the files at the time of the call.
  std::unique_lock<std::mutex> lock_database();
  // Leaves out the runs that are gone, and throws a NotFound if all are.
  std::vector<results::Run> named_runs(const Request& request);
  std::vector<results::Column> varying_keys(const results::SweepSummary& sweep,
                                            std::span<const results::RunValues> page);

  Path root_;
  CurveCache curves_;
  std::mutex mutex_;  // guards all that follows
  results::RunDatabase database_;
  std::chrono::steady_clock::time_point current_as_of_;
  // For each sweep, this has how many runs it had, and the keys that differed between them.
  std::map<std::string, std::pair<int, std::vector<results::Column>>> varying_;
};

}  // namespace xrun::web
