#include "results/run_rows.hpp"

#include <SQLiteCpp/ExecuteMany.h>
#include <fmt/format.h>

#include "base/files.hpp"
#include "job/json.hpp"
#include "results/index_file.hpp"
#include "results/value_rows.hpp"

namespace xrun::results {
namespace {

// The members of ReadState come first, in their order.
std::string run_columns() { return "revision, settled, stamp, cursor, " + field_columns(); }

std::string insert_run_sql() {
  std::string places = "?";
  for (const char c : run_columns()) places += c == ',' ? ", ?" : "";
  return fmt::format("INSERT INTO run_rows (number, sweep_number, {}) VALUES (nullif(?, 0), ?, {})",
                     run_columns(), places);
}

}  // namespace

RunRows::RunRows(SQLite::Database& db, Path root)
    : db_(db),
      root_(std::move(root)),
      select_(db, fmt::format("SELECT {} FROM run_rows WHERE number = ?", run_columns())),
      insert_(db, insert_run_sql()),
      delete_(db, "DELETE FROM run_rows WHERE number = ?") {}

RunRow RunRows::get(std::int64_t number) {
  select_.bind(1, number);
  if (!select_.executeStep()) throw_damaged("a run's row is missing");
  RunRow row;
  auto& [run, state] = row;
  int place = 0;
  const auto next = [&] { return select_.getColumn(place++); };
  state = {next().getInt(), next().getInt() != 0, next().getString(), next().getString()};
  try {
    for (const RunField& field : run_fields()) {
      if (field.storage.load != nullptr) field.storage.load(run, read_cell(next()));
    }
  } catch (const std::exception& error) {
    throw_damaged(error.what());
  }
  select_.reset();
  if (!job::Json::accept(run.config)) throw_damaged("a run's config is garbled");
  run.dir = root_ / run.dir;
  return row;
}

std::int64_t RunRows::insert(std::int64_t number, std::int64_t sweep, RunRow row) {
  auto& [run, state] = row;
  // The root can be moved, and an imported run's folder does not move with it.
  if (is_within(run.dir, root_)) run.dir = run.dir.lexically_relative(root_);
  SQLite::bind(insert_, number, sweep, state.revision, state.is_settled, state.stamp, state.cursor);
  for (int place = 6; const RunField& field : run_fields()) {
    if (field.storage.save != nullptr) bind_value(insert_, ++place, field.storage.save(run));
  }
  insert_.exec();
  insert_.reset();
  return db_.getLastInsertRowid();
}

void RunRows::erase(std::int64_t number) { SQLite::reset_bind_exec(delete_, number); }

}  // namespace xrun::results
