#pragma once

#include <SQLiteCpp/SQLiteCpp.h>

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "results/run_values.hpp"

// These tables hold the values that runs are filtered, sorted and listed by:
//   key_rows      numbers each Column that some sweep has.
//   default_rows  lists a sweep's keys, each with the value of the first run that was indexed.
//   value_rows    has a run's value wherever it differs from that default, so most config values
//                 need no row. Its id is the default's base_id plus the run's number, because
//                 SQLite finds consecutive integer ids far faster than a key of several columns.
//                 base_id is null until some run of the sweep differs, which saves the look-up.
//
// SQL has no type for some values. It compares a boolean or NaN as a blob, and an integer beyond
// int64 as a float. The column `spelling` has the exact text of these, and is null for all others.
namespace xrun::results {

// The numbers of a run's row and of its sweep's row.
struct RunNumber {
  std::int64_t number = 0;
  std::int64_t sweep = 0;
};

// Binds a value in the form in which SQL compares it.
void bind_value(SQLite::Statement& statement, int place, const config::Value& value);
// Returns a cell as null, a number or a string.
config::Value read_cell(const SQLite::Column& cell);

// Returns 0 if no run has the column.
std::int64_t key_number(SQLite::Database& db, const Column& column);
// Returns the keys of one sweep. An empty name stands for all sweeps.
Catalog read_catalog(SQLite::Database& db, const std::string& sweep = "");
// Returns the values of these runs in all columns, or only in the given ones.
std::vector<RunValues> read_values(SQLite::Database& db, std::span<const RunNumber> runs,
                                   std::optional<std::span<const Column>> only = {});

// Adds the values of one sweep's runs. Deleting a run's row deletes its values.
class ValueWriter {
 public:
  struct Key {
    std::int64_t number = 0;
    config::Value default_value;
    bool has_base_id = false;
  };

  ValueWriter(SQLite::Database& db, std::int64_t sweep);
  void add(std::int64_t run, const RunValues& values);

 private:
  void add_key(const Column& column, const config::Value& default_value);

  SQLite::Database& db_;
  std::int64_t sweep_;
  std::map<Column, Key> keys_;
  SQLite::Statement select_key_;
  SQLite::Statement insert_default_;
  SQLite::Statement set_base_id_;
  SQLite::Statement insert_value_;
};

}  // namespace xrun::results
