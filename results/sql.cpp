#include "results/sql.hpp"

#include <fmt/format.h>
#include <sqlite3.h>

#include <memory>
#include <string_view>

#include "xrun/error.hpp"

namespace xrun::results {
namespace {

int allow_only_reading(void* /*unused*/, int action, const char* table, const char* column,
                       const char* /*database*/, const char* view) {
  if (action == SQLITE_READ) {
    const bool is_private = std::string_view(table).ends_with("_rows");
    // count(*) of a view reads no column of its tables, and comes without the view's name.
    return is_private && view == nullptr && *column != '\0' ? SQLITE_DENY : SQLITE_OK;
  }
  const bool reads =
      action == SQLITE_SELECT || action == SQLITE_FUNCTION || action == SQLITE_RECURSIVE;
  return reads ? SQLITE_OK : SQLITE_DENY;
}

// While it lives, the connection takes only what allow_only_reading() allows.
class UsersSelect {
 public:
  explicit UsersSelect(sqlite::Connection& db) : db_(db.handle()) {
    sqlite3_set_authorizer(db_, allow_only_reading, nullptr);
  }
  UsersSelect(const UsersSelect&) = delete;
  UsersSelect& operator=(const UsersSelect&) = delete;
  ~UsersSelect() { sqlite3_set_authorizer(db_, nullptr, nullptr); }

  ValueTable run(const char* sql) {
    const Prepared statement = prepare(sql);
    if (!statement || prepare(sql)) throw UsageError("give exactly one SELECT statement.");
    if (sqlite3_stmt_readonly(statement.get()) == 0) fail(SQLITE_AUTH);
    ValueTable table;
    const int count = sqlite3_column_count(statement.get());
    for (int i = 0; i < count; ++i)
      table.header.emplace_back(sqlite3_column_name(statement.get(), i));
    for (int code = 0; (code = sqlite3_step(statement.get())) != SQLITE_DONE;) {
      if (code != SQLITE_ROW) fail(code);
      auto& row = table.rows.emplace_back();
      for (int i = 0; i < count; ++i) row.push_back(cell(statement.get(), i));
    }
    return table;
  }

 private:
  using Prepared = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  // Moves `sql` past the statement. Null if there is none.
  Prepared prepare(const char*& sql) {
    sqlite3_stmt* statement = nullptr;
    const int code = sqlite3_prepare_v2(db_, sql, -1, &statement, &sql);
    if (code != SQLITE_OK) fail(code);
    return {statement, sqlite3_finalize};
  }

  static config::Value cell(sqlite3_stmt* statement, int i) {
    const int type = sqlite3_column_type(statement, i);
    if (type == SQLITE_NULL) return {};
    if (type == SQLITE_INTEGER) return std::int64_t{sqlite3_column_int64(statement, i)};
    if (type == SQLITE_FLOAT) return sqlite3_column_double(statement, i);
    const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement, i));
    return std::string(bytes, bytes + sqlite3_column_bytes(statement, i));
  }

  [[noreturn]] void fail(int code) const {
    const bool is_users = code == SQLITE_ERROR || code == SQLITE_AUTH || code == SQLITE_TOOBIG ||
                          code == SQLITE_MISMATCH;
    if (!is_users) throw sqlite::Failure(sqlite3_errmsg(db_), code);
    throw UsageError(
        fmt::format("{}. 'xrun sql' reads the views runs, params, metrics, tags and sweeps, and "
                    "changes nothing.",
                    code == SQLITE_AUTH ? "that is not allowed" : sqlite3_errmsg(db_)));
  }

  sqlite3* db_;
};

}  // namespace

ValueTable run_select(sqlite::Connection& db, const std::string& sql) {
  return UsersSelect(db).run(sql.c_str());
}

}  // namespace xrun::results
