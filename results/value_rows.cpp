#include "results/value_rows.hpp"

#include <SQLiteCpp/ExecuteMany.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <utility>

#include "results/index_file.hpp"

namespace xrun::results {
namespace {

constexpr std::int64_t ids_a_key = std::int64_t{1} << 36;
constexpr const char* select_key_sql = "SELECT number FROM key_rows WHERE kind = ? AND name = ?";

std::int64_t find_key(SQLite::Statement& select, const Column& column) {
  SQLite::bind(select, static_cast<int>(column.kind), column.name);
  const std::int64_t number = select.executeStep() ? select.getColumn(0).getInt64() : 0;
  select.reset();
  return number;
}

bool needs_spelling(const config::Value& value) {
  return value.is_bool() || value.is_big_int() || (value.is_real() && !is_rankable(value));
}

// The first two parameters of `insert` are the value and its spelling.
void insert_value(SQLite::Statement& insert, const config::Value& value) {
  bind_value(insert, 1, value);
  needs_spelling(value) ? insert.bind(2, value.text()) : insert.bind(2);
  insert.exec();
  insert.reset();
}

// The first two columns of `row` are the value and its spelling.
config::Value read_value(const SQLite::Statement& row) {
  if (row.isColumnNull(1)) return read_cell(row.getColumn(0));
  const std::string spelling = row.getColumn(1).getString();
  if (spelling == "True" || spelling == "False") return spelling == "True";
  if (spelling == "nan") return double{NAN};
  if (!row.getColumn(0).isFloat()) throw_damaged("a value is garbled");
  return config::Value::integer(spelling);
}

// `condition` selects among the keys, and the one parameter is the sweep's number.
SQLite::Statement select_defaults(SQLite::Database& db, const std::string& condition) {
  return {db, fmt::format("SELECT value, spelling, key, kind, name FROM default_rows CROSS JOIN "
                          "key_rows ON number = key WHERE sweep = ? AND {}",
                          condition)};
}

std::map<Column, ValueWriter::Key> read_defaults(SQLite::Statement& rows, std::int64_t sweep) {
  std::map<Column, ValueWriter::Key> keys;
  for (rows.bind(1, sweep); rows.executeStep();) {
    const auto kind = static_cast<Column::Kind>(rows.getColumn(3).getInt());
    keys[{kind, rows.getColumn(4).getString()}] = {rows.getColumn(2).getInt64(), read_value(rows)};
  }
  rows.reset();
  return keys;
}

// What the runs of a sweep start from, in the order of the columns.
struct SweepDefaults {
  std::shared_ptr<std::vector<Column>> columns = std::make_shared<std::vector<Column>>();
  std::vector<config::Value> values;
  std::map<std::int64_t, std::size_t> positions;  // by the number of the key
};

}  // namespace

void bind_value(SQLite::Statement& statement, int place, const config::Value& value) {
  if (value.is_null()) return statement.bind(place);
  if (value.is_string()) return statement.bind(place, value.as_string());
  if (value.is_int() && !value.is_big_int()) return statement.bind(place, value.as_int());
  if (value.is_number() && is_rankable(value)) return statement.bind(place, value.as_double());
  const std::string text = value.text();
  statement.bind(place, text.data(), static_cast<int>(text.size()));
}

config::Value read_cell(const SQLite::Column& cell) {
  if (cell.isNull()) return {};
  if (cell.isInteger()) return cell.getInt64();
  if (cell.isFloat()) return cell.getDouble();
  return cell.getString();
}

std::int64_t key_number(SQLite::Database& db, const Column& column) {
  SQLite::Statement select(db, select_key_sql);
  return find_key(select, column);
}

Catalog read_catalog(SQLite::Database& db, const std::string& sweep) {
  SQLite::Statement rows(db, R"(
    SELECT kind, name FROM key_rows WHERE ?1 = '' OR number IN
      (SELECT key FROM default_rows JOIN sweep_rows ON sweep = number WHERE name = ?1)
    ORDER BY kind, name)");
  Catalog catalog;
  for (rows.bind(1, sweep); rows.executeStep();) {
    const auto kind = static_cast<Column::Kind>(rows.getColumn(0).getInt());
    if (kind == Column::Kind::config) catalog.config_keys.push_back(rows.getColumn(1).getString());
    if (kind == Column::Kind::last) catalog.metrics.push_back(rows.getColumn(1).getString());
  }
  return catalog;
}

std::vector<RunValues> read_values(SQLite::Database& db, std::span<const RunNumber> runs,
                                   std::optional<std::span<const Column>> only) {
  std::vector<std::int64_t> keys;
  for (const Column& column : only.value_or(std::span<const Column>())) {
    keys.push_back(key_number(db, column));
  }
  const std::string condition = only ? fmt::format("key IN ({})", fmt::join(keys, ",")) : "true";
  SQLite::Statement defaults = select_defaults(db, condition);
  SQLite::Statement own(db,
                        "SELECT v.value, v.spelling, key FROM default_rows CROSS JOIN value_rows v "
                        "ON id = base_id + ? WHERE sweep = ? AND " +
                            condition);
  std::map<std::int64_t, SweepDefaults> sweeps;
  std::vector<RunValues> found;
  for (const RunNumber& run : runs) {
    const auto [entry, is_new] = sweeps.try_emplace(run.sweep);
    SweepDefaults& sweep = entry->second;
    if (is_new) {
      for (const auto& [column, key] : read_defaults(defaults, run.sweep)) {
        sweep.positions[key.number] = sweep.values.size();
        sweep.columns->push_back(column);
        sweep.values.push_back(key.default_value);
      }
    }
    std::vector<config::Value> values = sweep.values;
    for (SQLite::bind(own, run.number, run.sweep); own.executeStep();) {
      const auto position = sweep.positions.find(own.getColumn(2).getInt64());
      if (position == sweep.positions.end()) throw_damaged("a key's row is missing");
      values[position->second] = read_value(own);
    }
    own.reset();
    found.emplace_back(sweep.columns, std::move(values));
  }
  return found;
}

ValueWriter::ValueWriter(SQLite::Database& db, std::int64_t sweep)
    : db_(db),
      sweep_(sweep),
      select_key_(db, select_key_sql),
      insert_default_(db,
                      "INSERT INTO default_rows (value, spelling, sweep, key) VALUES (?, ?, ?, ?)"),
      set_base_id_(db, "UPDATE default_rows SET base_id = ? WHERE sweep = ? AND key = ?"),
      insert_value_(db, "INSERT INTO value_rows (value, spelling, id) VALUES (?, ?, ?)") {
  SQLite::Statement defaults = select_defaults(db, "true");
  keys_ = read_defaults(defaults, sweep);
}

void ValueWriter::add(std::int64_t run, const RunValues& values) {
  // The default of a key that comes later is null, since the runs before had no value for it.
  const bool is_first = keys_.empty();
  for (const Column& column : values.columns()) {
    if (!keys_.contains(column)) add_key(column, is_first ? values[column] : config::Value());
  }
  for (auto& [column, key] : keys_) {
    const config::Value& value = values[column];
    if (is_identical(value, key.default_value)) continue;
    const std::int64_t base_id = key.number * ids_a_key;
    if (!std::exchange(key.has_base_id, true)) {
      SQLite::reset_bind_exec(set_base_id_, std::tuple(base_id, sweep_, key.number));
    }
    insert_value_.bind(3, base_id + run);
    insert_value(insert_value_, value);
  }
}

void ValueWriter::add_key(const Column& column, const config::Value& default_value) {
  std::int64_t number = find_key(select_key_, column);
  if (number == 0) {
    SQLite::execute_many(db_, "INSERT INTO key_rows (kind, name) VALUES (?, ?)",
                         std::tuple(static_cast<int>(column.kind), column.name));
    number = db_.getLastInsertRowid();
  }
  insert_default_.bind(3, sweep_);
  insert_default_.bind(4, number);
  insert_value(insert_default_, default_value);
  keys_[column] = {number, default_value};
}

}  // namespace xrun::results
