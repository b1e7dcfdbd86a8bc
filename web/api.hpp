#pragma once

#include <chrono>
#include <list>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "results/database.hpp"
#include "web/curve_cache.hpp"
#include "web/http.hpp"
#include "web/scrollback.hpp"

namespace xrun::web {

// A text file, as far as it has been read.
struct ShownText {
  Path path;
  std::string version;
  std::uint64_t inode = 0;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  bool is_binary = false;
  Scrollback screen;
};

// A group counts a ticked run whatever its status is, which takes a filter that names the status.
inline constexpr const char* where_of_ticked = "status!=queued";

// Answers the page's requests, in the forms that page/src/api.ts describes. Any thread may call.
class Api {
 public:
  explicit Api(Path root) : root_(std::move(root)), database_(root_) {}

  // These are about many runs at once.
  Response overview(const Request& request);
  Response keys(const Request& request);
  Response runs(const Request& request);
  Response values(const Request& request);
  Response findings(const Request& request);

  // These are about the runs that the request names.
  Response details(const Request& request);
  Response curves(const Request& request);
  Response groups(const Request& request);
  Response pictures(const Request& request);

  // These are about the files of one run.
  Response folder(const Request& request);
  Response file(const Request& request);
  Response version(const Request& request);
  Response text(const Request& request);

  // These give the command that makes a table or a chart, and what it makes.
  Response command(const Request& request);
  Response exported(const Request& request);

 private:
  // Locks the database, and takes in all that was in the files at the time of the call.
  std::unique_lock<std::mutex> lock_database();
  // Leaves out the runs that are gone, and throws a NotFound if all are.
  std::vector<results::Run> named_runs(const Request& request);
  std::vector<results::Column> varying_keys(const results::SweepSummary& sweep,
                                            std::span<const results::RunValues> page);
  std::vector<std::string> export_words(const Request& request, const Path& picture);

  Path root_;
  CurveCache curves_;
  std::mutex texts_mutex_;
  std::list<ShownText> texts_;  // the most recently used first
  std::mutex mutex_;            // guards all that follows
  results::RunDatabase database_;
  std::chrono::steady_clock::time_point current_as_of_;
  // For each sweep, this has how many runs it had, and the keys that differed between them.
  std::map<std::string, std::pair<int, std::vector<results::Column>>> varying_;
  std::pair<std::string, std::string> findings_;  // the last question, and its answer
};

}  // namespace xrun::web
