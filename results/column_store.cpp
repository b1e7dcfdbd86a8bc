#include "results/column_store.hpp"

namespace xrun::results {

Catalog read_catalog(sqlite::Connection& db, const std::string& sweep) {
  sqlite::Statement keys(db, sweep.empty()
                                 ? "SELECT key FROM key_rows ORDER BY key"
                                 : "SELECT key FROM column_rows WHERE sweep = "
                                   "(SELECT number FROM sweep_rows WHERE name = ?) ORDER BY key");
  if (!sweep.empty()) keys.start(sweep);
  Catalog catalog;
  while (keys.next()) {
    Column column = Column::from_key(keys.text(0));
    if (column.kind == Column::Kind::config) {
      catalog.config_keys.push_back(std::move(column.name));
    } else if (column.kind == Column::Kind::last) {
      catalog.metrics.push_back(std::move(column.name));
    }
  }
  return catalog;
}

void drop_unused_columns(sqlite::Connection& db) {
  db.run(
      "DELETE FROM key_rows WHERE NOT EXISTS (SELECT 1 FROM column_rows WHERE key = key_rows.key)");
}

ColumnReader::ColumnReader(sqlite::Connection& db, const Column& column)
    : rows_(db,
            "SELECT sweep, data FROM column_rows WHERE key = ? AND sweep <= ? ORDER BY sweep DESC"),
      key_(column.key()) {}

ColumnValues ColumnReader::read(std::int64_t sweep) {
  if (sweep_ == INT64_MAX) rows_.start(key_, sweep);
  while (sweep_ > sweep) sweep_ = rows_.next() ? rows_.integer(0) : INT64_MIN;
  return ColumnValues(sweep_ == sweep ? rows_.text(1) : "");
}

ColumnWriter::ColumnWriter(sqlite::Connection& db, std::int64_t sweep)
    : db_(db),
      select_(db, "SELECT data FROM column_rows WHERE key = ? AND sweep = ?"),
      sweep_(sweep) {}

void ColumnWriter::change(std::size_t index, const RunValues& before, const RunValues& after) {
  for (const auto& [key, old_value, new_value] : before.differences(after)) {
    std::vector<std::string>& values = column(key);
    if (values.size() <= index) values.resize(index + 1, std::string(StoredValue().bytes()));
    values[index] = new_value.bytes();
  }
}

std::vector<std::string>& ColumnWriter::column(std::string_view key) {
  if (const auto known = changed_.find(key); known != changed_.end()) return known->second;
  std::vector<std::string>& values = changed_[std::string(key)];
  ColumnValues stored(select_.start(key, sweep_).next() ? select_.text(0) : "");
  values.resize(stored.size());
  for (std::size_t index = 0; index < values.size(); ++index)
    values[index] = stored.at(index).bytes();
  select_.stop();
  return values;
}

void ColumnWriter::save() {
  sqlite::Statement add_key(db_, "INSERT OR IGNORE INTO key_rows VALUES (?)");
  sqlite::Statement store(
      db_, "INSERT INTO column_rows VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET data = ?3");
  for (const auto& [key, values] : changed_) {
    add_key.run(key);
    store.run(key, sweep_, sqlite::Blob{ColumnValues::encode(values)});
  }
}

}  // namespace xrun::results
