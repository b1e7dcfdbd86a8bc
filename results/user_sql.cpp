#include "results/user_sql.hpp"

#include <fmt/format.h>
#include <sqlite3.h>

#include <memory>
#include <string_view>

#include "xrun/error.hpp"

namespace xrun::results {
namespace {

int allow_only_reading(void* /*unused*/, int action, const char* table, const char* column,
                       const char* /*database*/, const char* view) {
  if (action == SQLITE_FUNCTION && std::string_view(column) == "size_of_dir") return SQLITE_DENY;
  if (action == SQLITE_READ) {
    const bool is_private = std::string_view(table).ends_with("_rows");
    // count(*) of a view reads no column of its tables, and comes without the view's name.
    return is_private && view == nullptr && *column != '\0' ? SQLITE_DENY : SQLITE_OK;
  }
  const bool reads =
      action == SQLITE_SELECT || action == SQLITE_FUNCTION || action == SQLITE_RECURSIVE;
  return reads ? SQLITE_OK : SQLITE_DENY;
}

// Moves `sql` past its first statement, and says whether there was one. SQLiteCpp has no call for
// this: it ignores whatever follows the first statement.
bool skip_statement(SQLite::Database& db, const char*& sql) {
  sqlite3_stmt* statement = nullptr;
  db.check(sqlite3_prepare_v2(db.getHandle(), sql, -1, &statement, &sql));
  sqlite3_finalize(statement);
  return statement != nullptr;
}

ValueTable select_table(SQLite::Database& db, const std::string& sql) {
  if (const char* rest = sql.c_str(); !skip_statement(db, rest) || skip_statement(db, rest)) {
    throw UsageError("give exactly one SELECT statement.");
  }
  SQLite::Statement rows(db, sql);
  const int count = rows.getColumnCount();
  if (count == 0) throw SQLite::Exception("", SQLITE_AUTH);  // VACUUM asks no authorizer
  ValueTable table;
  for (int i = 0; i < count; ++i) table.header.emplace_back(rows.getColumnName(i));
  while (rows.executeStep()) {
    auto& row = table.rows.emplace_back();
    for (int i = 0; i < count; ++i) row.push_back(read_cell(rows.getColumn(i)));
  }
  return table;
}

}  // namespace

ValueTable run_select(SQLite::Database& db, const std::string& sql) {
  const auto allow_all = [](sqlite3* handle) { sqlite3_set_authorizer(handle, nullptr, nullptr); };
  const std::unique_ptr<sqlite3, decltype(allow_all)> restriction(db.getHandle());
  sqlite3_set_authorizer(db.getHandle(), allow_only_reading, nullptr);
  try {
    return select_table(db, sql);
  } catch (const SQLite::Exception& error) {
    const int code = error.getErrorCode();
    const bool is_users_mistake = code == SQLITE_ERROR || code == SQLITE_AUTH ||
                                  code == SQLITE_TOOBIG || code == SQLITE_MISMATCH;
    if (!is_users_mistake) throw;
    throw UsageError(
        fmt::format("{}. 'xrun sql' reads the views runs, params, metrics, tags and sweeps, and "
                    "changes nothing.",
                    code == SQLITE_AUTH ? "that is not allowed" : error.what()));
  }
}

}  // namespace xrun::results
