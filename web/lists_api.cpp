#include "web/lists_api.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "job/sweep.hpp"
#include "results/differing_keys.hpp"
#include "web/answers.hpp"
#include "web/fields.hpp"

namespace xrun::web {
namespace {

constexpr std::size_t most_rows = 5000;

results::Query query_of(const Request& request) {
  return {.where = text_field(request, "where"),
          .sort = list_field(request, "sort"),
          .sweep = text_field(request, "sweep"),
          .offset = number_field<std::size_t>(request, "offset", 0),
          .limit = std::min(number_field(request, "limit", most_rows), most_rows)};
}

std::vector<results::Column> columns_of(const Request& request, const results::Catalog& catalog) {
  std::vector<results::Column> columns;
  for (const std::string& title : list_field(request, "column"))
    columns.push_back(catalog.find(title));
  return columns;
}

// One with no name, if the request is about all runs.
results::SweepSummary named_sweep(results::RunDatabase& database, const Request& request) {
  const std::string given = text_field(request, "sweep");
  if (given.empty()) return {};
  const std::vector<results::SweepSummary> all = database.sweeps();
  const auto found = std::ranges::find(all, given, &results::SweepSummary::name);
  if (found == all.end()) throw NotFound(fmt::format("there is no sweep '{}'", given));
  return *found;
}

// As it would be typed, without the path that xrun was started by.
std::string command_of(const results::SweepSummary& sweep) {
  const std::string& line = sweep.command;
  const std::size_t space = line.find(' ', line.starts_with('\'') ? line.find('\'', 1) : 0);
  return space == std::string::npos ? line : "xrun" + line.substr(space);
}

std::optional<job::SearchSettings> search_of(const Path& root, const results::SweepSummary& sweep) {
  if (sweep.name.empty()) return std::nullopt;
  return job::read_manifest({root / sweep.name}).search;
}

// The score of a search, the main metrics, the keys that vary, and what the runs are sorted by.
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

// In a sweep they come from all of its runs, so that they stay as its table is filtered and sorted.
std::vector<results::Column> ListsApi::varying_keys(results::RunDatabase& database,
                                                    const results::SweepSummary& sweep,
                                                    std::span<const results::RunValues> page) {
  if (sweep.name.empty()) return results::differing_keys(page).all;
  auto& [runs, keys] = varying_[sweep.name];
  if (runs != sweep.runs)
    keys = results::swept_keys(database.query({.sweep = sweep.name, .limit = most_rows}).runs);
  runs = sweep.runs;
  return keys;
}

Response ListsApi::overview(const Request& request) {
  const std::string search = text_field(request, "search");
  const auto limit = number_field<std::size_t>(request, "limit", 30);
  const auto [lock, database] = shared_.take_turn();
  const std::vector<results::SweepSummary> sweeps = database.sweeps();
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
  return json_response({{"root", shared_.root().string()},
                        {"runs", all_runs},
                        {"total", sweeps.size()},
                        {"sweeps", listed},
                        {"more", has_more}});
}

Response ListsApi::keys(const Request& request) {
  const auto [lock, database] = shared_.take_turn();
  const results::SweepSummary sweep = named_sweep(database, request);
  const results::Catalog catalog = database.catalog(sweep.name);
  const std::vector<results::RunValues> sample =
      database.all_values({.sweep = sweep.name, .limit = 200}).runs;

  const std::vector<std::string> sampled = results::metric_names(sample);
  std::vector<std::string> metrics = ranked_metrics(sampled);
  if (sweep.name.empty()) {
    std::ranges::copy_if(
        catalog.metrics, std::back_inserter(metrics),
        [&](const std::string& name) { return !std::ranges::binary_search(sampled, name); });
  }
  Json json{{"fields", Json::array()},
            {"config", Json::array()},
            {"varying", Json::array()},
            {"metrics", Json::array()},
            {"search", nullptr}};
  if (const auto search = search_of(shared_.root(), sweep)) {
    json["search"] = {{"metric", search->metric},
                      {"maximize", search->maximize},
                      {"reduce_best", search->reduce_best}};
  }
  for (const std::string_view name : results::field_names()) json["fields"].push_back(name);
  for (const std::string& key : catalog.config_keys)
    json["config"].push_back(catalog.title({results::Column::Kind::config, key}));
  for (const results::Column& key : varying_keys(database, sweep, sample))
    json["varying"].push_back(catalog.title(key));
  json["metrics"] = metrics;
  return json_response(json);
}

Response ListsApi::runs(const Request& request) {
  const results::Query query = query_of(request);
  const auto [lock, database] = shared_.take_turn();
  const results::SweepSummary sweep = named_sweep(database, request);
  const results::Page<results::Run> page = database.query(query);
  const std::vector<results::RunValues> values(page.runs.begin(), page.runs.end());
  const results::Catalog catalog = database.catalog(sweep.name);

  std::vector<std::string> titles = list_field(request, "column");
  std::vector<results::Column> columns = columns_of(request, catalog);
  if (columns.empty()) {
    const auto search = search_of(shared_.root(), sweep);
    columns = default_columns(query, catalog, values, search ? search->metric : "",
                              varying_keys(database, sweep, values));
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

Response ListsApi::values(const Request& request) {
  const auto [lock, database] = shared_.take_turn();
  const results::Query query = query_of(request);
  const std::vector<results::Column> columns = columns_of(request, database.catalog(query.sweep));
  Json rows = Json::array();
  for (const auto& row : database.values(query, columns).rows) {
    Json& cells = rows.emplace_back(Json::array());
    for (const config::Value& value : row) cells.push_back(cell_of(value));
  }
  return json_response({{"columns", list_field(request, "column")}, {"rows", std::move(rows)}});
}

}  // namespace xrun::web
