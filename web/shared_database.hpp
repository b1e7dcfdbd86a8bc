#pragma once

#include <chrono>
#include <mutex>
#include <string>
#include <vector>

#include "results/database.hpp"

namespace xrun::web {

// The run database, for all of the server's threads.
class SharedDatabase {
 public:
  // No other thread has the database while this lives.
  struct Turn {
    std::unique_lock<std::mutex> lock;
    results::RunDatabase& database;
  };

  explicit SharedDatabase(Path root) : root_(std::move(root)), database_(root_) {}

  const Path& root() const { return root_; }
  // The database then has all that was in the files at the time of the call.
  Turn take_turn();
  // The runs with these names, less those that are gone. It is a NotFound if all are.
  std::vector<results::Run> runs(const std::vector<std::string>& names);

 private:
  Path root_;
  std::mutex mutex_;
  results::RunDatabase database_;
  std::chrono::steady_clock::time_point current_as_of_;
};

}  // namespace xrun::web
