#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "results/run.hpp"
#include "results/run_values.hpp"
#include "results/sqlite.hpp"

namespace xrun::results {

// How far a run's files had been read when its row was written.
struct Reading {
  int revision = 0;         // how many of its sweep's events and labels were about it
  bool is_settled = false;  // its driver has seen it end, and its own files agree
  std::string stamp;        // changes with all else that the row holds, metrics aside
  std::string cursor;       // of its metrics
};

struct RunRow {
  Run run;
  std::string fingerprint;
  Reading reading;
};

// The table of runs. A sweep goes by its number.
class RunRows {
 public:
  RunRows(sqlite::Connection& db, Path root) : db_(db), root_(std::move(root)) {}

  std::optional<Reading> reading(std::int64_t sweep, int index);
  // The row must be there.
  RunRow get(std::int64_t sweep, int index);
  RunValues values(std::int64_t sweep, int index);
  void put(std::int64_t sweep, const RunRow& row, const RunValues& values);
  void erase(std::int64_t sweep, int index);

 private:
  bool find(std::int64_t sweep, int index);

  sqlite::Connection& db_;
  Path root_;
  // Each is prepared when it is first used.
  std::optional<sqlite::Statement> select_;
  std::optional<sqlite::Statement> select_values_;
  std::optional<sqlite::Statement> replace_;
};

}  // namespace xrun::results
