#pragma once

#include <SQLiteCpp/SQLiteCpp.h>

#include "results/sweep_reader.hpp"

namespace xrun::results {

// Reads and writes the table run_rows. A run or a sweep goes by the number of its row.
class RunRows {
 public:
  RunRows(SQLite::Database& db, Path root);

  // The row must be there.
  RunRow get(std::int64_t number);
  // Returns the row's number. If `number` is 0, the row gets a new one.
  std::int64_t insert(std::int64_t number, std::int64_t sweep, RunRow row);
  // Deletes the row, if there is one, and the run's values with it.
  void erase(std::int64_t number);

 private:
  SQLite::Database& db_;
  Path root_;
  SQLite::Statement select_;
  SQLite::Statement insert_;
  SQLite::Statement delete_;
};

}  // namespace xrun::results
