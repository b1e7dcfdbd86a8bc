#include "runner/db/run_rows.hpp"

#include <SQLiteCpp/SQLiteCpp.h>
#include <SQLiteCpp/VariadicBind.h>

#include <cmath>
#include <utility>

#include "job/json.hpp"
#include "runner/db/index_file.hpp"

namespace xrun::runner {
namespace {

using job::Json;

std::string json_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json summaries_to_json(const MetricSummaries& summaries) {
  const auto number = [](double value) {
    if (std::isfinite(value)) return Json(value);
    return Json(std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
  };
  Json json = Json::object();
  for (const auto& [name, each] : summaries) {
    json[name] = {number(each.last), number(each.min), number(each.max),
                  each.last_step,    each.min_step,    each.max_step};
  }
  return json;
}

MetricSummaries summaries_from_json(const Json& json) {
  MetricSummaries summaries;
  for (const auto& [name, each] : json.items()) {
    const auto number = [&](std::size_t place) {
      const Json& value = each.at(place);
      return value.is_string() ? std::strtod(value.get<std::string>().c_str(), nullptr)
                               : value.get<double>();
    };
    summaries[name] = {number(0), number(1), number(2), each.at(3), each.at(4), each.at(5)};
  }
  return summaries;
}

Reading reading_of(const SQLite::Statement& row) {
  return {row.getColumn("revision").getInt(), row.getColumn("settled").getInt() != 0,
          row.getColumn("stamp").getString(), row.getColumn("cursor").getString()};
}

Run run_of(const SQLite::Statement& row, const job::Path& root) {
  const auto text = [&](const char* column) { return row.getColumn(column).getString(); };
  const auto json = [&](const char* column) { return Json::parse(text(column)); };
  const auto status = job::parse_status(text("status"));
  if (!status || !Json::accept(text("config"))) throw_damaged("a run's row is garbled");
  Run run{.id = text("id"),
          .sweep = text("name"),
          .index = row.getColumn("idx").getInt(),
          .status = *status,
          .launcher = text("launcher"),
          .dir = root / text("dir"),
          .config = text("config"),
          .attempts = row.getColumn("attempts").getInt(),
          .summaries = summaries_from_json(json("summaries")),
          .commit = text("git_commit"),
          .note = text("note")};
  json("overrides").get_to(run.overrides);
  json("swept").get_to(run.swept);
  json("failure").get_to(run.failure);
  json("ranks").get_to(run.ranks);
  json("tags").get_to(run.tags);
  for (const auto& [name, summary] : run.summaries) run.metrics[name] = summary.last;
  if (!row.isColumnNull("exit_code")) run.exit_code = row.getColumn("exit_code").getInt();
  if (!row.isColumnNull("started")) run.started = row.getColumn("started").getDouble();
  if (!row.isColumnNull("ended")) run.ended = row.getColumn("ended").getDouble();
  return run;
}

}  // namespace

RunRows::RunRows(SQLite::Database& db, job::Path root)
    : db_(db),
      root_(std::move(root)),
      select_(db,
              "SELECT run_rows.*, name FROM run_rows JOIN sweep_rows ON sweep = number "
              "WHERE sweep = ? AND idx = ?") {}

std::optional<Reading> RunRows::reading(std::int64_t sweep, int index) {
  select_.reset();
  SQLite::bind(select_, sweep, index);
  return select_.executeStep() ? std::optional(reading_of(select_)) : std::nullopt;
}

RunRow RunRows::get(std::int64_t sweep, int index) {
  const auto found = reading(sweep, index);
  if (!found) throw_damaged("a run's row is missing");
  try {
    return {run_of(select_, root_), select_.getColumn("fingerprint").getString(), *found};
  } catch (const Json::exception& error) {
    throw_damaged(error.what());
  }
}

void RunRows::put(std::int64_t sweep, const RunRow& row) {
  select_.reset();
  if (!replace_) {
    replace_.emplace(
        db_,
        "REPLACE INTO run_rows (sweep, idx, id, revision, settled, stamp, cursor, status, "
        "fingerprint, launcher, git_commit, dir, attempts, note, tags, overrides, swept, failure, "
        "ranks, summaries, config, exit_code, started, ended) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, "
        "?, "
        "?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, :exit_code, :started, :ended)");
  }
  const auto& [run, fingerprint, read] = row;
  replace_->reset();
  replace_->clearBindings();
  SQLite::bind(*replace_, sweep, run.index, run.id, read.revision, read.is_settled ? 1 : 0,
               read.stamp, read.cursor, std::string(job::status_name(run.status)), fingerprint,
               run.launcher, run.commit, run.dir.lexically_relative(root_).string(), run.attempts,
               run.note, json_text(run.tags), json_text(run.overrides), json_text(run.swept),
               json_text(run.failure), json_text(run.ranks),
               json_text(summaries_to_json(run.summaries)), run.config);
  if (run.exit_code) replace_->bind(":exit_code", *run.exit_code);
  if (run.started) replace_->bind(":started", *run.started);
  if (run.ended) replace_->bind(":ended", *run.ended);
  replace_->exec();
}

void RunRows::erase(std::int64_t sweep, int index) {
  select_.reset();
  SQLite::Statement statement(db_, "DELETE FROM run_rows WHERE sweep = ? AND idx = ?");
  SQLite::bind(statement, sweep, index);
  statement.exec();
}

}  // namespace xrun::runner
