#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

// A thin cover on SQLite's C API. Each object is for one thread at a time.
namespace xrun::results::sqlite {

// All trouble with a database. It is no xrun::Error, which stands for trouble with a run's files.
class Failure : public std::runtime_error {
 public:
  Failure(const char* what, int code) : std::runtime_error(what), code_(code) {}
  int code() const { return code_; }

 private:
  int code_;
};

// For contents that SQLite takes, but that xrun cannot have written.
[[noreturn]] void throw_damaged(const char* what);

class Connection {
 public:
  // Makes the file if there is none.
  explicit Connection(const std::string& file);

  // Any number of statements, whose rows are dropped.
  void run(const std::string& script);
  // The first value that a statement gives.
  std::string answer(std::string_view sql);
  // Throws if the file is no longer the one under its name.
  void check_in_place();
  sqlite3* handle() const { return handle_.get(); }

 private:
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

struct Blob {
  std::string_view bytes;
};

class Statement {
 public:
  Statement(Connection& db, std::string_view sql);

  // Starts again, with copies of these values for its parameters.
  template <typename... Values>
  Statement& start(const Values&... values) {
    stop();
    [[maybe_unused]] int place = 0;
    (bind(++place, values), ...);
    return *this;
  }
  // Moves to the next row, and says whether there is one.
  bool next();
  // Lets go of the rows that are left.
  void stop();
  // For a statement that changes rows.
  template <typename... Values>
  void run(const Values&... values) {
    start(values...);
    while (next()) continue;
  }

  // The values of this row. Null is 0, or empty. Text is valid until the statement moves on.
  bool is_null(int column) const;
  std::int64_t integer(int column) const;
  double real(int column) const;
  std::string_view text(int column) const;
  // Its first values, in order.
  template <typename... Targets>
  void read(Targets&... targets) const {
    int column = 0;
    (read_one(column++, targets), ...);
  }

 private:
  void bind(int place, std::nullopt_t null);
  void bind(int place, std::int64_t value);
  void bind(int place, double value);
  void bind(int place, std::string_view value);
  void bind(int place, Blob value);
  void bind(int place, std::integral auto value) { bind(place, static_cast<std::int64_t>(value)); }
  template <typename T>
  void bind(int place, const std::optional<T>& value) {
    value ? bind(place, *value) : bind(place, std::nullopt);
  }

  void read_one(int column, double& target) const { target = real(column); }
  void read_one(int column, std::string& target) const { target = text(column); }
  void read_one(int column, std::string_view& target) const { target = text(column); }
  template <std::integral T>
  void read_one(int column, T& target) const {
    target = static_cast<T>(integer(column));
  }
  template <typename T>
  void read_one(int column, std::optional<T>& target) const {
    is_null(column) ? target.reset() : read_one(column, target.emplace());
  }

  sqlite3* db_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
};

// Undone unless it is committed.
class Transaction {
 public:
  enum class Purpose { reading, writing };

  Transaction(Connection& db, Purpose purpose);
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

  void commit() { db_.run("COMMIT"); }

 private:
  Connection& db_;
};

}  // namespace xrun::results::sqlite
