#include "results/sqlite.hpp"

#include <sqlite3.h>

#include "base/terminal.hpp"

namespace xrun::results::sqlite {
namespace {

void check_code(sqlite3* db, int code) {
  if (code != SQLITE_OK) throw Failure(sqlite3_errmsg(db), code);
}

// No lock to count each allocation, and no memory that is prepared and then not needed. In a
// program that already uses SQLite this does nothing.
bool configure_for_short_commands() {
  return sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0) == SQLITE_OK &&
         sqlite3_config(SQLITE_CONFIG_LOOKASIDE, 128, 64) == SQLITE_OK &&
         sqlite3_config(SQLITE_CONFIG_PAGECACHE, nullptr, 0, 0) == SQLITE_OK;
}

// It may be reading a large root. Returns 0 to give up.
int wait_for_other_command(void* /*unused*/, int tries) {
  constexpr int tries_a_second = 200;
  if (tries == 5 * tries_a_second) {
    tell("waiting for another xrun command that holds the run database. Is one suspended?");
  }
  sqlite3_sleep(1000 / tries_a_second);
  return tries < 600 * tries_a_second ? 1 : 0;
}

// SQLite takes a null pointer for NULL.
const char* start_of(std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); }

}  // namespace

void throw_damaged(const char* what) { throw Failure(what, SQLITE_CORRUPT); }

Connection::Connection(const std::string& file) : handle_(nullptr, sqlite3_close_v2) {
  [[maybe_unused]] static const bool once = configure_for_short_commands();
  sqlite3* db = nullptr;
  const int code = sqlite3_open_v2(
      file.c_str(), &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(db);
  check_code(db, code);
  sqlite3_busy_handler(db, wait_for_other_command, nullptr);
}

void Connection::run(const std::string& script) {
  check_code(handle(), sqlite3_exec(handle(), script.c_str(), nullptr, nullptr, nullptr));
}

std::string Connection::answer(std::string_view sql) {
  Statement statement(*this, sql);
  return statement.next() ? std::string(statement.text(0)) : "";
}

void Connection::check_in_place() {
  int has_moved = 0;
  sqlite3_file_control(handle(), "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
  if (has_moved != 0) throw Failure("it was deleted or replaced", SQLITE_READONLY);
}

Statement::Statement(Connection& db, std::string_view sql)
    : db_(db.handle()), handle_(nullptr, sqlite3_finalize) {
  sqlite3_stmt* statement = nullptr;
  check_code(
      db_, sqlite3_prepare_v2(db_, sql.data(), static_cast<int>(sql.size()), &statement, nullptr));
  handle_.reset(statement);
}

bool Statement::next() {
  const int code = sqlite3_step(handle_.get());
  if (code != SQLITE_ROW && code != SQLITE_DONE) check_code(db_, code);
  return code == SQLITE_ROW;
}

void Statement::stop() { sqlite3_reset(handle_.get()); }

bool Statement::is_null(int column) const {
  return sqlite3_column_type(handle_.get(), column) == SQLITE_NULL;
}

std::int64_t Statement::integer(int column) const {
  return sqlite3_column_int64(handle_.get(), column);
}

double Statement::real(int column) const { return sqlite3_column_double(handle_.get(), column); }

std::string_view Statement::text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(handle_.get(), column));
  return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(handle_.get(), column))};
}

void Statement::bind(int place, std::nullopt_t /*null*/) {
  check_code(db_, sqlite3_bind_null(handle_.get(), place));
}

void Statement::bind(int place, std::int64_t value) {
  check_code(db_, sqlite3_bind_int64(handle_.get(), place, value));
}

void Statement::bind(int place, double value) {
  check_code(db_, sqlite3_bind_double(handle_.get(), place, value));
}

void Statement::bind(int place, std::string_view value) {
  check_code(db_, sqlite3_bind_text64(handle_.get(), place, start_of(value), value.size(),
                                      SQLITE_TRANSIENT, SQLITE_UTF8));
}

void Statement::bind(int place, Blob value) {
  check_code(db_, sqlite3_bind_blob64(handle_.get(), place, start_of(value.bytes),
                                      value.bytes.size(), SQLITE_TRANSIENT));
}

Transaction::Transaction(Connection& db, Purpose purpose) : db_(db) {
  db.run(purpose == Purpose::writing ? "BEGIN IMMEDIATE" : "BEGIN");
}

Transaction::~Transaction() {
  if (sqlite3_get_autocommit(db_.handle()) == 0) {
    sqlite3_exec(db_.handle(), "ROLLBACK", nullptr, nullptr, nullptr);
  }
}

}  // namespace xrun::results::sqlite
