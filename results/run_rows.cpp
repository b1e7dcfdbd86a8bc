#include "results/run_rows.hpp"

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "job/json.hpp"

namespace xrun::results {
namespace {

using job::Json;

std::string json_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// Neither JSON nor SQL has NaN, so that is null. An infinity is text that overflows to one.
Json summaries_to_json(const MetricSummaries& summaries) {
  const auto number = [](double value) {
    if (std::isfinite(value)) return Json(value);
    return std::isnan(value) ? Json() : Json(value > 0 ? "9e999" : "-9e999");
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
      if (value.is_null()) return double{NAN};
      return value.is_string() ? std::strtod(value.get<std::string>().c_str(), nullptr)
                               : value.get<double>();
    };
    summaries[name] = {number(0), number(1), number(2), each.at(3), each.at(4), each.at(5)};
  }
  return summaries;
}

// In the order in which get() reads them and put() writes them.
constexpr std::string_view stored_columns =
    "revision, settled, stamp, cursor, fingerprint, id, launcher, git_commit, attempts, exit_code, "
    "started, ended, note, config, status, dir, tags, overrides, swept, failure, ranks, summaries";

}  // namespace

bool RunRows::find(std::int64_t sweep, int index) {
  if (!select_) {
    select_.emplace(db_, fmt::format("SELECT {}, (SELECT name FROM sweep_rows WHERE number = ?1) "
                                     "FROM run_rows WHERE sweep = ?1 AND idx = ?2",
                                     stored_columns));
  }
  return select_->start(sweep, index).next();
}

std::optional<Reading> RunRows::reading(std::int64_t sweep, int index) {
  if (!find(sweep, index)) return std::nullopt;
  Reading found;
  select_->read(found.revision, found.is_settled, found.stamp, found.cursor);
  return found;
}

RunRow RunRows::get(std::int64_t sweep, int index) {
  if (!find(sweep, index)) sqlite::throw_damaged("a run's row is missing");
  RunRow row{{.index = index}};
  auto& [run, fingerprint, read] = row;
  std::string_view status, dir, tags, overrides, swept, failure, ranks, summaries;
  select_->read(read.revision, read.is_settled, read.stamp, read.cursor, fingerprint, run.id,
                run.launcher, run.commit, run.attempts, run.exit_code, run.started, run.ended,
                run.note, run.config, status, dir, tags, overrides, swept, failure, ranks,
                summaries, run.sweep);
  const auto known_status = job::parse_status(status);
  if (!known_status || !Json::accept(run.config)) sqlite::throw_damaged("a run's row is garbled");
  run.status = *known_status;
  run.dir = root_ / dir;
  try {
    Json::parse(tags).get_to(run.tags);
    Json::parse(overrides).get_to(run.overrides);
    Json::parse(swept).get_to(run.swept);
    Json::parse(failure).get_to(run.failure);
    Json::parse(ranks).get_to(run.ranks);
    run.summaries = summaries_from_json(Json::parse(summaries));
  } catch (const Json::exception& error) {
    sqlite::throw_damaged(error.what());
  }
  for (const auto& [name, summary] : run.summaries) run.metrics[name] = summary.last;
  return row;
}

RunValues RunRows::values(std::int64_t sweep, int index) {
  if (!select_values_) {
    select_values_.emplace(db_, "SELECT run_values FROM run_rows WHERE sweep = ? AND idx = ?");
  }
  if (!select_values_->start(sweep, index).next()) sqlite::throw_damaged("a run's row is missing");
  RunValues found = RunValues::from_bytes(std::string(select_values_->text(0)));
  select_values_->stop();
  return found;
}

void RunRows::put(std::int64_t sweep, const RunRow& row, const RunValues& values) {
  if (select_) select_->stop();
  if (!replace_) {
    std::string places = "?";
    for (const char c : stored_columns) places += c == ',' ? ", ?" : "";
    replace_.emplace(
        db_, fmt::format("REPLACE INTO run_rows (sweep, idx, run_values, {}) VALUES (?, ?, ?, {})",
                         stored_columns, places));
  }
  const auto& [run, fingerprint, read] = row;
  replace_->run(sweep, run.index, sqlite::Blob{values.bytes()}, read.revision, read.is_settled,
                read.stamp, read.cursor, fingerprint, run.id, run.launcher, run.commit,
                run.attempts, run.exit_code, run.started, run.ended, run.note, run.config,
                job::status_name(run.status), run.dir.lexically_relative(root_).string(),
                json_text(run.tags), json_text(run.overrides), json_text(run.swept),
                json_text(run.failure), json_text(run.ranks),
                json_text(summaries_to_json(run.summaries)));
}

void RunRows::erase(std::int64_t sweep, int index) {
  if (select_) select_->stop();
  sqlite::Statement(db_, "DELETE FROM run_rows WHERE sweep = ? AND idx = ?").run(sweep, index);
}

}  // namespace xrun::results
