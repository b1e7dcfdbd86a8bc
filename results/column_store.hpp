#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "results/column_values.hpp"
#include "results/columns.hpp"
#include "results/run_values.hpp"
#include "results/sqlite.hpp"

// Every run's value in every column, kept as one row for each column and sweep. A column's rows lie
// side by side in the file, so a query reads little but the columns that it names.
namespace xrun::results {

// Of one sweep, or with an empty name of all.
Catalog read_catalog(sqlite::Connection& db, const std::string& sweep = "");
// Call it after a sweep's rows are deleted.
void drop_unused_columns(sqlite::Connection& db);

// Goes through one column, from the sweep with the highest number down.
class ColumnReader {
 public:
  ColumnReader(sqlite::Connection& db, const Column& column);

  // Valid until the next call with another sweep.
  ColumnValues read(std::int64_t sweep);

 private:
  sqlite::Statement rows_;
  std::string key_;
  std::int64_t sweep_ = INT64_MAX;  // of the row that `rows_` is at
};

// Changes to the columns of one sweep.
class ColumnWriter {
 public:
  ColumnWriter(sqlite::Connection& db, std::int64_t sweep);

  void change(std::size_t index, const RunValues& before, const RunValues& after);
  void save();

 private:
  // The encoded values, by job index.
  std::vector<std::string>& column(std::string_view key);

  sqlite::Connection& db_;
  sqlite::Statement select_;
  std::int64_t sweep_;
  std::map<std::string, std::vector<std::string>, std::less<>> changed_;
};

}  // namespace xrun::results
