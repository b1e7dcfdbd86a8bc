#include "web/api.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.hpp"
#include "job/json.hpp"
#include "job/sweep.hpp"
#include "results/differing_keys.hpp"
#include "results/metric_kinds.hpp"

namespace xrun::web {
namespace {

using job::Json;

Response json_response(const Json& json) {
  return {.type = "application/json", .body = job::to_line(json)};
}

// Returns a number if JavaScript can hold it, and otherwise text.
Json cell_of(const config::Value& value) {
  constexpr double most_exact = 0x1p53;
  if (value.is_null()) return nullptr;
  if (value.is_bool()) return value.as_bool() ? "true" : "false";
  if (!value.is_number() || value.is_big_int()) return value.text();
  const double number = value.as_double();
  if (value.is_int())
    return std::abs(number) < most_exact ? Json(value.as_int()) : Json(value.text());
  if (std::isfinite(number)) return number;
  return std::isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
}

Json names_of(const results::Run& run) {
  return {{"name", run.name()},   {"id", run.id},       {"sweep", run.sweep}, {"index", run.index},
          {"status", run.status}, {"swept", run.swept}, {"tags", run.tags}};
}

// Puts the main metrics first.
std::vector<std::string> ranked_metrics(const std::vector<std::string>& names) {
  std::vector<std::string> ranked = results::main_metrics(names, names.size());
  const std::set<std::string> main(ranked.begin(), ranked.end());
  std::ranges::copy_if(names, std::back_inserter(ranked),
                       [&](const std::string& name) { return !main.contains(name); });
  return ranked;
}

constexpr std::size_t most_rows = 5000;

results::Query query_of(const Request& request) {
  return {.where = request.text("where"),
          .sort = request.list("sort"),
          .sweep = request.text("sweep"),
          .offset = request.number<std::size_t>("offset", 0),
          .limit = std::min(request.number("limit", most_rows), most_rows)};
}

std::vector<results::Column> columns_of(const Request& request, const results::Catalog& catalog) {
  std::vector<results::Column> columns;
  for (const std::string& title : request.list("column")) columns.push_back(catalog.find(title));
  return columns;
}

// Returns a sweep with no name if the request is about all runs.
results::SweepSummary named_sweep(results::RunDatabase& database, const Request& request) {
  const std::string given = request.text("sweep");
  if (given.empty()) return {};
  const std::vector<results::SweepSummary> all = database.sweeps();
  const auto found = std::ranges::find(all, given, &results::SweepSummary::name);
  if (found == all.end()) throw NotFound(fmt::format("there is no sweep '{}'", given));
  return *found;
}

// Returns the command as it would be typed, without the path that xrun was started by.
std::string command_of(const results::SweepSummary& sweep) {
  const std::string& line = sweep.command;
  const std::size_t space = line.find(' ', line.starts_with('\'') ? line.find('\'', 1) : 0);
  return space == std::string::npos ? line : "xrun" + line.substr(space);
}

std::optional<job::SearchSettings> search_of(const Path& root, const results::SweepSummary& sweep) {
  if (sweep.name.empty()) return std::nullopt;
  return job::read_manifest({root / sweep.name}).search;
}

// Picks a search's score, the main metrics, the keys that vary, and what the runs are sorted by.
std::vector<results::Column> default_columns(const results::Query& query,
                                             const results::Catalog& catalog,
                                             std::span<const results::RunValues> page,
                                             const std::string& score,
                                             const std::vector<results::Column>& varying) {
  constexpr std::size_t most_metrics = 3;
  constexpr std::size_t most_columns = 15;
  std::vector<results::Column> columns;
  const auto add = [&](const results::Column& column) { results::find_or_add(columns, column); };
  if (std::ranges::binary_search(catalog.metrics, score)) add({results::Column::Kind::last, score});
  std::ranges::for_each(results::main_metric_columns(page, most_metrics), add);
  std::ranges::for_each(varying, add);
  columns.resize(std::min(columns.size(), most_columns));
  for (const std::string& key : query.sort) {
    const results::Column column = catalog.find(results::without_minus(key));
    if (column.kind != results::Column::Kind::field) add(column);
  }
  add({results::Column::Kind::field, "duration"});
  return columns;
}

// A spec that was damaged after it was indexed must not hide the runs beside it.
int world_size_of(const results::Run& run, const job::SweepDir& sweep) {
  try {
    return job::read_spec(sweep.spec(run.index)).resources.world_size();
  } catch (const Error&) {
    return static_cast<int>(run.ranks.size());
  }
}

Json details_of(const results::Run& run, const job::SweepDir& sweep) {
  Json settings = Json::array();
  const results::RunValues values(run);
  for (const results::Column& key : values.columns(results::Column::Kind::config)) {
    const config::Value& value = values[key];
    settings.push_back(
        Json::array({key.name, value.is_null() ? "null" : results::plain_text(value)}));
  }
  Json metrics = Json::array();
  Json moving = Json::array();
  for (const std::string& name : ranked_metrics(results::metric_names({&values, 1}))) {
    const job::SeriesSummary& summary = run.summaries.at(name);
    metrics.push_back(Json::array({name, cell_of(summary.last), summary.repeats}));
    if (summary.min < summary.max) moving.push_back(name);
  }
  Json attempts = Json::array();
  for (const job::Attempt& attempt : job::read_history({run.dir}).attempts) {
    attempts.push_back({{"started", attempt.started},
                        {"ended", attempt.ended},
                        {"ranks", attempt.ranks},
                        {"failure", attempt.failure}});
  }
  Json json = names_of(run);
  json.update({{"launcher", run.launcher},
               {"dir", run.dir.string()},
               {"overrides", run.overrides},
               {"note", run.note},
               {"notices", run.notices},
               {"commit", run.commit},
               {"world_size", world_size_of(run, sweep)},
               {"repeat", results::repeat_command(run.id, sweep)},
               {"started", run.started},
               {"ended", run.ended},
               {"failure", run.failure},
               {"attempts", attempts},
               {"config", settings},
               {"metrics", metrics},
               {"moving", moving}});
  return json;
}

// The library writes a value that is not finite as null.
Json points_of(const std::vector<results::CurvePoint>& points) {
  Json steps = Json::array();
  Json values = Json::array();
  for (const results::CurvePoint& point : points) {
    steps.push_back(point.step);
    values.push_back(point.value);
  }
  return {{"steps", std::move(steps)}, {"values", std::move(values)}};
}

}  // namespace

std::unique_lock<std::mutex> Api::lock_database() {
  const auto asked = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  // Requests that waited for the lock together share one refresh.
  if (current_as_of_ <= asked) {
    const auto began = std::chrono::steady_clock::now();
    database_.refresh();
    current_as_of_ = began;
  }
  return lock;
}

std::vector<results::Run> Api::named_runs(const Request& request) {
  const auto lock = lock_database();
  std::vector<results::Run> found;
  std::string complaint;
  for (const std::string& name : request.list("run")) {
    try {
      const results::Selection selection = database_.select(name);
      for (results::Run& run : database_.runs(selection.sweep.name(), selection.index.value_or(0)))
        found.push_back(std::move(run));
    } catch (const UsageError& error) {
      complaint = error.what();
    }
  }
  if (found.empty() && !complaint.empty()) throw NotFound(complaint);
  return found;
}

// A sweep's keys come from all of its runs, so that they stay the same as its table is filtered.
std::vector<results::Column> Api::varying_keys(const results::SweepSummary& sweep,
                                               std::span<const results::RunValues> page) {
  if (sweep.name.empty()) return results::differing_keys(page).all;
  auto& [runs, keys] = varying_[sweep.name];
  if (runs != sweep.runs)
    keys = results::swept_keys(database_.query({.sweep = sweep.name, .limit = most_rows}).runs);
  runs = sweep.runs;
  return keys;
}

Response Api::overview(const Request& request) {
  const std::string search = request.text("search");
  const auto limit = request.number<std::size_t>("limit", 30);
  const auto lock = lock_database();
  const std::vector<results::SweepSummary> sweeps = database_.sweeps();
  Json listed = Json::array();
  std::int64_t all_runs = 0;
  bool has_more = false;
  for (const results::SweepSummary& sweep : sweeps) {
    all_runs += sweep.runs;
    if (has_more || !contains(sweep.name + ' ' + command_of(sweep), search)) continue;
    has_more = listed.size() == limit;
    if (has_more) continue;
    listed.push_back({{"name", sweep.name},
                      {"created", sweep.created},
                      {"command", command_of(sweep)},
                      {"runs", sweep.runs},
                      {"counts",
                       {{"succeeded", sweep.succeeded},
                        {"failed", sweep.failed},
                        {"stopped", sweep.runs - sweep.succeeded - sweep.failed - sweep.live},
                        {"live", sweep.live}}}});
  }
  return json_response({{"root", root_.string()},
                        {"runs", all_runs},
                        {"total", sweeps.size()},
                        {"sweeps", listed},
                        {"more", has_more}});
}

Response Api::keys(const Request& request) {
  const auto lock = lock_database();
  const results::SweepSummary sweep = named_sweep(database_, request);
  const results::Catalog catalog = database_.catalog(sweep.name);
  const std::vector<results::RunValues> sample =
      database_.all_values({.sweep = sweep.name, .limit = 200}).runs;

  const std::vector<std::string> sampled = results::metric_names(sample);
  std::vector<std::string> metrics = ranked_metrics(sampled);
  if (sweep.name.empty()) {
    std::ranges::copy_if(
        catalog.metrics, std::back_inserter(metrics),
        [&](const std::string& name) { return !std::ranges::binary_search(sampled, name); });
  }
  Json json{{"fields", results::field_names()}, {"config", Json::array()},
            {"varying", Json::array()},         {"metrics", metrics},
            {"costs", Json::array()},           {"search", nullptr}};
  json["fields"].push_back(catalog.title(results::Column::size()));
  for (const std::string& metric : metrics) {
    if (results::guess_goal(metric) == results::Goal::lowest) json["costs"].push_back(metric);
  }
  if (const auto search = search_of(root_, sweep)) {
    json["search"] = {{"metric", search->metric},
                      {"maximize", search->maximize},
                      {"reduce_best", search->reduce_best}};
  }
  for (const std::string& key : catalog.config_keys)
    json["config"].push_back(catalog.title({results::Column::Kind::config, key}));
  for (const results::Column& key : varying_keys(sweep, sample))
    json["varying"].push_back(catalog.title(key));
  return json_response(json);
}

Response Api::runs(const Request& request) {
  const results::Query query = query_of(request);
  const auto lock = lock_database();
  const results::SweepSummary sweep = named_sweep(database_, request);
  const results::Page<results::Run> page = database_.query(query);
  const std::vector<results::RunValues> values(page.runs.begin(), page.runs.end());
  const results::Catalog catalog = database_.catalog(sweep.name);

  std::vector<std::string> titles = request.list("column");
  std::vector<results::Column> columns = columns_of(request, catalog);
  if (columns.empty()) {
    const auto search = search_of(root_, sweep);
    columns = default_columns(query, catalog, values, search ? search->metric : "",
                              varying_keys(sweep, values));
    for (const results::Column& column : columns) titles.push_back(catalog.title(column));
  }
  Json rows = Json::array();
  for (const results::Run& run : page.runs) {
    const results::RunValues& own = values[rows.size()];
    Json& row = rows.emplace_back(names_of(run));
    for (const results::Column& column : columns) {
      row["cells"].push_back(cell_of(own[column]));
      row["repeats"].push_back(own.repeats(column));
    }
  }
  return json_response({{"command", command_of(sweep)},
                        {"total", page.total},
                        {"columns", titles},
                        {"rows", std::move(rows)}});
}

Response Api::values(const Request& request) {
  const auto lock = lock_database();
  const results::Query query = query_of(request);
  const std::vector<results::Column> columns = columns_of(request, database_.catalog(query.sweep));
  Json rows = Json::array();
  for (const auto& row : database_.values(query, columns).rows) {
    Json& cells = rows.emplace_back(Json::array());
    for (const config::Value& value : row) cells.push_back(cell_of(value));
  }
  return json_response({{"columns", request.list("column")}, {"rows", std::move(rows)}});
}

Response Api::details(const Request& request) {
  Json all = Json::array();
  for (const results::Run& run : named_runs(request))
    all.push_back(details_of(run, {root_ / run.sweep}));
  return json_response(all);
}

Response Api::curves(const Request& request) {
  const std::string metric = request.text("metric");
  const StepRange range{request.number("from", INT64_MIN), request.number("to", INT64_MAX)};
  Json all = Json::array();
  for (const results::Run& run : named_runs(request)) {
    const Drawing drawing = curves_.draw(run, metric, range);
    Json& curve = all.emplace_back(points_of(drawing.points));
    curve["run"] = run.name();
    if (!drawing.means.empty()) curve["means"] = points_of(drawing.means);
  }
  return json_response(all);
}

}  // namespace xrun::web
