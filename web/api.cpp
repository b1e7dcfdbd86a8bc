#include "web/api.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.hpp"
#include "job/json.hpp"
#include "job/sweep.hpp"
#include "results/differing_keys.hpp"
#include "results/importance.hpp"
#include "results/metric_kinds.hpp"
#include "web/cells.hpp"

namespace xrun::web {
namespace {

using job::Json;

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

// Returns nothing for a key that no run has any more, and then adds a notice if it may.
std::optional<results::Column> find_if_there(const results::Catalog& catalog, std::string_view key,
                                             std::vector<std::string>* notices) {
  try {
    return catalog.find(key);
  } catch (const results::UnknownKey& error) {
    if (notices == nullptr) throw;
    notices->emplace_back(error.what());
    return std::nullopt;
  }
}

// Picks a search's score, the main metrics, the keys that vary, and what the runs are sorted by.
// `columns` are those that the page shows already, and they keep their places.
std::vector<results::Column> default_columns(std::vector<results::Column> columns,
                                             const results::Query& query,
                                             const results::Catalog& catalog,
                                             std::span<const results::RunValues> page,
                                             const std::string& score,
                                             const std::vector<results::Column>& varying) {
  constexpr std::size_t most_metrics = 3;
  const std::size_t most_columns = std::max<std::size_t>(columns.size(), columns.empty() ? 15 : 20);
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

Json row_of(const results::Run& run, const results::RunValues& values,
            std::span<const results::Column> columns) {
  Json row = names_of(run);
  row.update({{"cells", Json::array()}, {"repeats", Json::array()}, {"literals", Json::array()}});
  for (const results::Column& column : columns) {
    const bool is_setting =
        column.kind == results::Column::Kind::config &&
        (!values[column].is_null() || std::ranges::binary_search(values.columns(), column));
    row["cells"].push_back(cell_of(values[column]));
    row["repeats"].push_back(values.repeats(column));
    row["literals"].push_back(is_setting ? Json(literal_of(values[column])) : Json());
  }
  return row;
}

// Returns nothing unless the sweep averages over repeats.
Json means_of(const results::Ranking& ranking) {
  Json means = Json::array();
  const auto is_mean = [](const results::ScoredTrial& trial) { return trial.runs.size() > 1; };
  if (ranking.objectives().empty() || std::ranges::none_of(ranking.trials(), is_mean)) return means;
  for (const results::ScoredTrial& trial : ranking.trials()) {
    Json names = Json::array();
    for (const results::Run* run : trial.runs) names.push_back(run->name());
    means.push_back(
        {{"runs", names}, {"score", trial.scores[0]}, {"succeeded", trial.has_succeeded}});
  }
  return means;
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
  const std::string search = lower_case(request.text("search"));
  const auto limit = request.number<std::size_t>("limit", 30);
  const auto lock = lock_database();
  const std::vector<results::SweepSummary> sweeps = database_.sweeps();
  Json listed = Json::array();
  std::int64_t all_runs = 0;
  bool has_more = false;
  for (const results::SweepSummary& sweep : sweeps) {
    all_runs += sweep.runs;
    if (has_more ||
        !contains(lower_case(join({sweep.name, sweep.given_name, command_of(sweep)}, " ")), search))
      continue;
    has_more = listed.size() == limit;
    if (has_more) continue;
    listed.push_back({{"name", sweep.name},
                      {"given_name", sweep.given_name},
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
  std::ranges::copy_if(catalog.metrics, std::back_inserter(metrics), [&](const std::string& name) {
    return !std::ranges::binary_search(sampled, name);
  });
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
  results::Query query = query_of(request);
  const auto lock = lock_database();
  const results::SweepSummary sweep = named_sweep(database_, request);
  const results::Catalog catalog = database_.catalog(sweep.name);
  std::vector<std::string> notices;
  std::vector<std::string>* const lenience = request.text("lenient").empty() ? nullptr : &notices;
  std::erase_if(query.sort, [&](const std::string& key) {
    return !find_if_there(catalog, results::without_minus(key), lenience);
  });
  const results::Page<results::Run> page = database_.query(query);
  std::vector<results::RunValues> values(page.runs.begin(), page.runs.end());

  std::vector<std::string> titles;
  std::vector<results::Column> columns;
  for (const std::string& title : request.list("column")) {
    if (const auto column = find_if_there(catalog, title, lenience)) {
      columns.push_back(*column);
      titles.push_back(title);
    }
  }
  if (columns.empty()) {
    std::vector<std::string> unheard;
    for (const std::string& title : request.list("keep")) {
      if (const auto column = find_if_there(catalog, title, &unheard)) columns.push_back(*column);
    }
    const auto search = search_of(root_, sweep);
    columns = default_columns(columns, query, catalog, values, search ? search->metric : "",
                              varying_keys(sweep, values));
    for (const results::Column& column : columns) titles.push_back(catalog.title(column));
  }
  // A parent's values and a size come only with the index's own rows.
  if (std::ranges::any_of(columns, [](const results::Column& column) {
        return column.generation > 0 || column == results::Column::size();
      }))
    values = database_.all_values(query, columns).runs;
  Json rows = Json::array();
  for (std::size_t i = 0; i < std::min(page.runs.size(), values.size()); ++i)
    rows.push_back(row_of(page.runs[i], values[i], columns));
  return json_response({{"command", command_of(sweep)},
                        {"given_name", sweep.given_name},
                        {"total", page.total},
                        {"columns", titles},
                        {"sort", query.sort},
                        {"notices", notices},
                        {"rows", std::move(rows)}});
}

Response Api::values(const Request& request) {
  const auto lock = lock_database();
  const results::Query query = query_of(request);
  const std::vector<results::Column> columns = columns_of(request, database_.catalog(query.sweep));
  Json rows = Json::array();
  for (const auto& row : database_.values(query, columns).rows) {
    Json& cells = rows.emplace_back(Json::array());
    for (const config::Value& value : row) {
      const bool is_text =
          value.is_string() && columns[cells.size()].kind == results::Column::Kind::config;
      cells.push_back(is_text ? Json(literal_of(value)) : cell_of(value));
    }
  }
  return json_response({{"columns", request.list("column")}, {"rows", std::move(rows)}});
}

// This takes a while, so the last answer is kept until the sweep changes.
Response Api::findings(const Request& request) {
  auto lock = lock_database();
  const results::SweepSummary sweep = named_sweep(database_, request);
  if (sweep.name.empty()) throw UsageError("findings are those of one sweep");
  const std::string by = request.text("by");
  const std::string question =
      fmt::format("{} {} {} {} {}", sweep.name, sweep.runs, sweep.succeeded, sweep.live, by);
  if (findings_.first == question) return {.type = "application/json", .body = findings_.second};
  const std::vector<results::Run> runs = database_.runs(sweep.name);
  lock.unlock();
  const job::SweepDir dir{root_ / sweep.name};
  const job::SweepManifest manifest = job::read_manifest(dir);
  Json json{{"importance", Json::array()}, {"objectives", Json::array()}, {"front", Json::array()}};
  for (const results::Importance& each : results::importance_of(dir, manifest, runs, by)) {
    Json shares = Json::array();
    for (const auto& [name, share] : each.keys) shares.push_back(Json::array({name, share}));
    json["importance"].push_back(
        {{"metric", each.metric}, {"trials", each.trials}, {"shares", shares}});
  }
  const auto ranking = results::Ranking::of(manifest, runs, "");
  for (const results::Objective& each : ranking.objectives())
    json["objectives"].push_back(each.column());
  for (const results::ScoredTrial* trial : ranking.best_trials()) {
    for (const results::Run* run : trial->runs) json["front"].push_back(run->name());
  }
  json["means"] = means_of(results::Ranking::of(manifest, runs, by));
  Response response = json_response(json);
  lock.lock();
  findings_ = {question, response.body};
  return response;
}

}  // namespace xrun::web
