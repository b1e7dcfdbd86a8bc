#pragma once

#include <SQLiteCpp/Statement.h>

#include <cstdint>
#include <map>
#include <vector>

#include "config/value.hpp"
#include "runner/db/columns.hpp"

// Every run's value in every column, kept as one row for each column and sweep. So a query reads
// only the columns that it names, a sweep at a time, and needs no index for any of them.
namespace xrun::runner {

// By job index. Jobs past the end have no value.
using ColumnValues = std::vector<config::Value>;

Catalog read_catalog(SQLite::Database& db);

class ColumnReader {
 public:
  explicit ColumnReader(SQLite::Database& db);
  ColumnValues read(const Column& column, std::int64_t sweep);

 private:
  SQLite::Statement select_;
};

// Changes to the columns of one sweep.
class ColumnWriter {
 public:
  ColumnWriter(SQLite::Database& db, std::int64_t sweep) : db_(db), reader_(db), sweep_(sweep) {}

  // `before` is null for a new run, and `after` for one that is gone.
  void change(int index, const Run* before, const Run* after);
  void save();

 private:
  void set(const Column& column, std::size_t index, const config::Value& value);

  SQLite::Database& db_;
  ColumnReader reader_;
  std::int64_t sweep_;
  std::map<Column, ColumnValues> changed_;
};

}  // namespace xrun::runner
