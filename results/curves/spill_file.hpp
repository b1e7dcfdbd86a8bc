#pragma once

#include <SQLiteCpp/Database.h>
#include <SQLiteCpp/ExecuteMany.h>

#include <optional>
#include <string>

#include "job/metrics/series.hpp"
#include "xrun/error.hpp"

namespace xrun::results {

// A temporary table of the points of numbered series, which keeps the later one of each step.
// SQLite holds only its cache in memory.
class SpillFile {
 public:
  // Each call gives the next point of a series, or nothing after the last.
  struct Cursor {
    SQLite::Statement rows;

    std::optional<job::SeriesPoint> operator()() {
      if (!rows.executeStep()) return std::nullopt;
      const double value =
          rows.isColumnNull(1) ? NAN : rows.getColumn(1).getDouble();  // NaN is null
      return job::SeriesPoint{rows.getColumn(0).getInt64(), value};
    }
  };

  void put(std::int64_t series, job::SeriesPoint point) {
    SQLite::reset_bind_exec(put_, std::tuple(series, point.step, point.value));
  }

  void drop_from(std::int64_t series, std::int64_t step) {
    SQLite::reset_bind_exec(drop_, std::tuple(series, step));
  }

  Cursor points(std::int64_t series) const { return select(series, "step"); }
  std::optional<job::SeriesPoint> last(std::int64_t series) const {
    return select(series, "step DESC")();
  }

  // Throws the Error that tells the user of this file's failure.
  [[noreturn]] static void fail(const SQLite::Exception& failure) {
    throw Error(std::string("cannot sort its metrics in a temporary file: ") + failure.what() +
                ". Set TMPDIR to a folder with room.");
  }

 private:
  static SQLite::Database open() {
    SQLite::Database db("", SQLite::OPEN_READWRITE | SQLite::OPEN_NOMUTEX);
    db.exec(
        "PRAGMA journal_mode = OFF; BEGIN;"
        "CREATE TABLE points (series, step, value, PRIMARY KEY (series, step)) WITHOUT ROWID");
    return db;
  }

  Cursor select(std::int64_t series, const std::string& order) const {
    Cursor cursor{{db_, "SELECT step, value FROM points WHERE series = ? ORDER BY " + order}};
    cursor.rows.bind(1, series);
    return cursor;
  }

  SQLite::Database db_ = open();
  SQLite::Statement put_{db_, "REPLACE INTO points VALUES (?, ?, ?)"};
  SQLite::Statement drop_{db_, "DELETE FROM points WHERE series = ? AND step >= ?"};
};

}  // namespace xrun::results
