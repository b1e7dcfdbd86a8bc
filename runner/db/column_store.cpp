#include "runner/db/column_store.hpp"

#include <SQLiteCpp/SQLiteCpp.h>
#include <SQLiteCpp/VariadicBind.h>

#include <algorithm>
#include <optional>
#include <string>

#include "runner/db/index_file.hpp"

namespace xrun::runner {
namespace {

using config::Value;

// A column is a sequence of these, each followed by its bytes if it has any.
enum class Tag : char { again, null, no, yes, integer, real, string, big_integer };

std::string stored_key(const Column& column) {
  return static_cast<char>(column.kind) + column.name;
}

template <typename T>
void put_bytes(std::string& bytes, Tag tag, T value) {
  bytes += static_cast<char>(tag);
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

std::string encode_column(const ColumnValues& values) {
  std::string bytes;
  const Value* previous = nullptr;
  for (const Value& value : values) {
    if (previous != nullptr && value == *previous) {
      bytes += static_cast<char>(Tag::again);
    } else if (value.is_null() || value.is_bool()) {
      bytes += static_cast<char>(value.is_null()   ? Tag::null
                                 : value.as_bool() ? Tag::yes
                                                   : Tag::no);
    } else if (value.is_real()) {
      put_bytes(bytes, Tag::real, value.as_double());
    } else if (value.is_int() && !value.is_big_int()) {
      put_bytes(bytes, Tag::integer, value.as_int());
    } else {
      const std::string text = value.text();
      put_bytes(bytes, value.is_string() ? Tag::string : Tag::big_integer,
                static_cast<std::uint32_t>(text.size()));
      bytes += text;
    }
    previous = &value;
  }
  return bytes;
}

std::string_view take_bytes(std::string_view& bytes, std::size_t count) {
  if (count > bytes.size()) throw_damaged("a column is cut short");
  return std::exchange(bytes, bytes.substr(count)).substr(0, count);
}

template <typename T>
T take_as(std::string_view& bytes) {
  T value{};
  take_bytes(bytes, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

Value decode_value(std::string_view& bytes, const ColumnValues& earlier) {
  switch (take_as<Tag>(bytes)) {
    case Tag::again:
      return earlier.empty() ? Value() : earlier.back();
    case Tag::null:
      return {};
    case Tag::no:
      return false;
    case Tag::yes:
      return true;
    case Tag::integer:
      return take_as<std::int64_t>(bytes);
    case Tag::real:
      return take_as<double>(bytes);
    case Tag::string:
      return std::string(take_bytes(bytes, take_as<std::uint32_t>(bytes)));
    case Tag::big_integer:
      return Value::integer(take_bytes(bytes, take_as<std::uint32_t>(bytes)));
  }
  throw_damaged("a column holds a value of no known type");
}

}  // namespace

Catalog read_catalog(SQLite::Database& db) {
  // Leaps from key to key, where DISTINCT would visit each sweep's row.
  SQLite::Statement next(db, "SELECT min(key) FROM column_rows WHERE key > ?");
  Catalog catalog;
  for (std::string key;; next.reset()) {
    next.bind(1, key);
    if (!next.executeStep() || next.isColumnNull(0)) return catalog;
    if (next.getColumn(0).getString() <= key) throw_damaged("its keys are out of order");
    key = next.getColumn(0).getString();
    const auto kind = static_cast<Column::Kind>(key.front());
    if (kind == Column::Kind::config) catalog.config_keys.push_back(key.substr(1));
    if (kind == Column::Kind::last) catalog.metrics.push_back(key.substr(1));
  }
}

ColumnReader::ColumnReader(SQLite::Database& db)
    : select_(db, "SELECT data FROM column_rows WHERE key = ? AND sweep = ?") {}

ColumnValues ColumnReader::read(const Column& column, std::int64_t sweep) {
  ColumnValues values;
  SQLite::bind(select_, stored_key(column), sweep);
  if (select_.executeStep()) {
    const std::string data = select_.getColumn(0).getString();
    values.reserve(std::min<std::size_t>(data.size(), 256));
    for (std::string_view rest = data; !rest.empty();) values.push_back(decode_value(rest, values));
  }
  select_.reset();
  return values;
}

void ColumnWriter::change(int index, const Run* before, const Run* after) {
  const auto values_of = [](const Run* run) {
    return run == nullptr ? std::optional<RunValues>() : RunValues(*run);
  };
  const auto old_values = values_of(before);
  const auto new_values = values_of(after);
  if (old_values) {
    for (const auto& [column, value] : old_values->all()) {
      if (!new_values || !new_values->all().contains(column)) set(column, index, {});
    }
  }
  if (!new_values) return;
  for (const auto& [column, value] : new_values->all()) {
    if (!old_values || (*old_values)[column] != value) set(column, index, value);
  }
}

void ColumnWriter::set(const Column& column, std::size_t index, const Value& value) {
  const auto [entry, is_new] = changed_.try_emplace(column);
  ColumnValues& values = entry->second;
  if (is_new) values = reader_.read(column, sweep_);
  if (values.size() <= index) values.resize(index + 1);
  values[index] = value;
}

void ColumnWriter::save() {
  SQLite::Statement store(db_,
                          "INSERT INTO column_rows VALUES (?1, ?2, ?3) "
                          "ON CONFLICT DO UPDATE SET data = ?3");
  for (const auto& [column, values] : changed_) {
    const std::string data = encode_column(values);
    SQLite::bind(store, stored_key(column), sweep_);
    store.bindNoCopy(3, data.data(), static_cast<int>(data.size()));
    store.exec();
    store.reset();
  }
}

}  // namespace xrun::runner
