#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "job/sweep.hpp"
#include "results/differing_keys.hpp"
#include "web/answers.hpp"

namespace xrun::web {
namespace {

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

}  // namespace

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
  Json json{{"fields", results::field_names()},
            {"config", Json::array()},
            {"varying", Json::array()},
            {"metrics", metrics},
            {"search", nullptr}};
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
    Json& cells = rows.emplace_back(names_of(run))["cells"];
    for (const results::Column& column : columns) cells.push_back(cell_of(own[column]));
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

}  // namespace xrun::web
