#include "runner/ui/api.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

#include "config/text.hpp"
#include "job/json.hpp"
#include "job/sweep.hpp"
#include "runner/ui/run_files.hpp"
#include "runner/ui/swept_keys.hpp"

namespace xrun::runner::ui {
namespace {

using job::Json;

constexpr std::size_t most_rows = 5000;

std::vector<std::string> list_field(const Request& request, const std::string& name) {
  std::vector<std::string> values;
  for (auto [at, end] = request.fields.equal_range(name); at != end; ++at)
    values.push_back(at->second);
  return values;
}

std::string text_field(const Request& request, const std::string& name) {
  const auto found = request.fields.find(name);
  return found == request.fields.end() ? "" : found->second;
}

template <typename Number>
Number number_field(const Request& request, const std::string& name, Number otherwise) {
  const std::string text = text_field(request, name);
  if (text.empty()) return otherwise;
  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size())
    throw UsageError(fmt::format("'{}' must be a whole number in range, not '{}'", name, text));
  return number;
}

Query query_of(const Request& request) {
  return {.where = text_field(request, "where"),
          .sort = list_field(request, "sort"),
          .sweep = text_field(request, "sweep"),
          .offset = number_field<std::size_t>(request, "offset", 0),
          .limit = std::min(number_field(request, "limit", most_rows), most_rows)};
}

std::vector<Column> columns_of(const Request& request, const Catalog& catalog) {
  std::vector<Column> columns;
  for (const std::string& title : list_field(request, "column"))
    columns.push_back(catalog.find(title));
  return columns;
}

Response json_response(const Json& json) {
  return {.type = "application/json", .body = job::to_line(json)};
}

// A number if JavaScript can hold it, and otherwise text.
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

Json names_of(const Run& run) {
  return {{"name", run.name()},   {"id", run.id},       {"sweep", run.sweep}, {"index", run.index},
          {"status", run.status}, {"swept", run.swept}, {"tags", run.tags}};
}

// The main ones first.
std::vector<std::string> ranked_metrics(const std::vector<std::string>& names) {
  std::vector<std::string> ranked = main_metrics(names, names.size());
  const std::set<std::string> main(ranked.begin(), ranked.end());
  std::ranges::copy_if(names, std::back_inserter(ranked),
                       [&](const std::string& name) { return !main.contains(name); });
  return ranked;
}

Json details_of(const Run& run, const job::SweepDir& sweep) {
  Json settings = Json::array();
  const RunValues values(run);
  for (const auto& [column, value] : values.all()) {
    if (column.kind != Column::Kind::config) continue;
    const bool is_keyword = value.is_null() || value.is_bool();
    const Json cell = cell_of(value);
    const std::string text = !is_keyword      ? value.text()
                             : cell.is_null() ? "null"
                                              : cell.get<std::string>();
    settings.push_back(Json::array({column.name, text}));
  }
  std::vector<std::string> names;
  names.reserve(run.summaries.size());
  for (const auto& [name, summary] : run.summaries) names.push_back(name);
  Json metrics = Json::array();
  Json moving = Json::array();
  for (const std::string& name : ranked_metrics(names)) {
    const MetricSummary& summary = run.summaries.at(name);
    metrics.push_back(Json::array({name, cell_of(summary.last)}));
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
               {"commit", run.commit},
               {"world_size", job::read_spec(sweep.spec(run.index)).resources.world_size()},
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
Json points_of(const std::vector<CurvePoint>& points) {
  Json steps = Json::array();
  Json values = Json::array();
  for (const CurvePoint& point : points) {
    steps.push_back(point.step);
    values.push_back(point.value);
  }
  return {{"steps", std::move(steps)}, {"values", std::move(values)}};
}

// As it would be typed, without the path that xrun was started by.
std::string command_of(const SweepSummary& sweep) {
  const std::string& line = sweep.command;
  const std::size_t space = line.find(' ', line.starts_with('\'') ? line.find('\'', 1) : 0);
  return space == std::string::npos ? line : "xrun" + line.substr(space);
}

std::optional<job::SearchSettings> search_of(const job::Path& root, const SweepSummary& sweep) {
  if (sweep.name.empty()) return std::nullopt;
  return job::read_manifest({root / sweep.name}).search;
}

// The score of a search, the main metrics, the keys that vary, and what the runs are sorted by.
std::vector<Column> default_columns(const Query& query, const Catalog& catalog, const Page& page,
                                    const std::string& score, const std::vector<Column>& varying) {
  constexpr std::size_t most_metrics = 3;
  constexpr std::size_t most_columns = 15;
  std::vector<Column> columns;
  const auto add = [&](const Column& column) {
    if (std::ranges::find(columns, column) == columns.end()) columns.push_back(column);
  };
  if (std::ranges::binary_search(catalog.metrics, score)) add({Column::Kind::last, score});
  std::ranges::for_each(main_metric_columns(page.runs, most_metrics), add);
  std::ranges::for_each(varying, add);
  columns.resize(std::min(columns.size(), most_columns));
  for (const std::string& key : query.sort) {
    const Column column = catalog.find(key.substr(key.starts_with('-') ? 1 : 0));
    if (column.kind != Column::Kind::field) add(column);
  }
  add({Column::Kind::field, "duration"});
  return columns;
}

// Only pictures that can hold no script get their own type.
std::string type_of_file(const job::Path& path) {
  const std::string suffix = config::lower_case(path.extension().string());
  if (suffix == ".jpg") return "image/jpeg";
  const bool is_picture =
      suffix == ".png" || suffix == ".jpeg" || suffix == ".gif" || suffix == ".webp";
  return is_picture ? "image/" + suffix.substr(1) : "application/octet-stream";
}

}  // namespace

RunDatabase& Api::current_database() {
  using namespace std::chrono_literals;
  if (std::chrono::steady_clock::now() >= stale_after_) {
    database_.refresh();
    stale_after_ = std::chrono::steady_clock::now() + 1s;
  }
  return database_;
}

SweepSummary Api::named_sweep(const Request& request) {
  const std::string given = text_field(request, "sweep");
  if (given.empty()) return {};
  const std::vector<SweepSummary> all = database_.sweeps();
  const auto found = std::ranges::find(all, given, &SweepSummary::name);
  if (found == all.end()) throw NotFound(fmt::format("there is no sweep '{}'", given));
  return *found;
}

// In a sweep they come from all of its runs, so that they stay as its table is filtered and sorted.
std::vector<Column> Api::varying_keys(const SweepSummary& sweep, std::span<const Run> page) {
  if (sweep.name.empty()) return differing_keys(page);
  auto& [runs, keys] = varying_[sweep.name];
  if (runs != sweep.runs)
    keys = swept_keys(database_.query({.sweep = sweep.name, .limit = most_rows}).runs);
  runs = sweep.runs;
  return keys;
}

std::vector<Run> Api::named_runs(const Request& request) {
  const std::scoped_lock lock(mutex_);
  RunDatabase& database = current_database();
  std::vector<Run> found;
  std::string complaint;
  for (const std::string& name : list_field(request, "run")) {
    try {
      const Selection selection = database.select(name);
      for (Run& run : database.runs(selection.sweep.name(), selection.index.value_or(0)))
        found.push_back(std::move(run));
    } catch (const UsageError& error) {
      complaint = error.what();
    }
  }
  if (found.empty() && !complaint.empty()) throw NotFound(complaint);
  return found;
}

job::Path Api::dir_of_run(const Request& request) {
  const std::vector<Run> found = named_runs(request);
  if (found.size() != 1) throw UsageError("the request must name one run");
  return found.front().dir;
}

Response Api::overview(const Request& request) {
  const std::string search = text_field(request, "search");
  const auto limit = number_field<std::size_t>(request, "limit", 30);
  const std::scoped_lock lock(mutex_);
  RunDatabase& database = current_database();
  const std::vector<SweepSummary> sweeps = database.sweeps();
  Json listed = Json::array();
  std::int64_t all_runs = 0;
  bool has_more = false;
  for (const SweepSummary& sweep : sweeps) {
    all_runs += sweep.runs;
    if (has_more || !config::contains(sweep.name + ' ' + command_of(sweep), search)) continue;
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
  const std::scoped_lock lock(mutex_);
  RunDatabase& database = current_database();
  const SweepSummary sweep = named_sweep(request);
  const Catalog catalog = database.catalog();
  const std::vector<Run> sample = database.query({.sweep = sweep.name, .limit = 200}).runs;

  std::set<std::string> sampled;
  for (const Run& run : sample) {
    for (const auto& [name, value] : run.metrics) sampled.insert(name);
  }
  std::vector<std::string> metrics = ranked_metrics({sampled.begin(), sampled.end()});
  if (sweep.name.empty()) {
    std::ranges::copy_if(catalog.metrics, std::back_inserter(metrics),
                         [&](const std::string& name) { return !sampled.contains(name); });
  }
  Json json{{"fields", Json::array()},
            {"config", Json::array()},
            {"varying", Json::array()},
            {"metrics", Json::array()},
            {"search", nullptr}};
  if (const auto search = search_of(root_, sweep)) {
    json["search"] = {{"metric", search->metric},
                      {"maximize", search->maximize},
                      {"reduce_best", search->reduce_best}};
  }
  for (const std::string_view name : field_names()) json["fields"].push_back(name);
  for (const std::string& key : catalog.config_keys)
    json["config"].push_back(catalog.title({Column::Kind::config, key}));
  for (const Column& key : varying_keys(sweep, sample))
    json["varying"].push_back(catalog.title(key));
  json["metrics"] = metrics;
  return json_response(json);
}

Response Api::runs(const Request& request) {
  const Query query = query_of(request);
  const std::scoped_lock lock(mutex_);
  RunDatabase& database = current_database();
  const SweepSummary sweep = named_sweep(request);
  const Page page = database.query(query);
  const Catalog catalog = database.catalog();

  std::vector<std::string> titles = list_field(request, "column");
  std::vector<Column> columns = columns_of(request, catalog);
  if (columns.empty()) {
    const auto search = search_of(root_, sweep);
    columns = default_columns(query, catalog, page, search ? search->metric : "",
                              varying_keys(sweep, page.runs));
    for (const Column& column : columns) titles.push_back(catalog.title(column));
  }
  Json rows = Json::array();
  for (const Run& run : page.runs) {
    const RunValues values(run);
    Json& cells = rows.emplace_back(names_of(run))["cells"];
    for (const Column& column : columns) cells.push_back(cell_of(values[column]));
  }
  return json_response({{"command", command_of(sweep)},
                        {"total", page.total},
                        {"columns", titles},
                        {"rows", std::move(rows)}});
}

Response Api::values(const Request& request) {
  const std::scoped_lock lock(mutex_);
  RunDatabase& database = current_database();
  const std::vector<Column> columns = columns_of(request, database.catalog());
  Json rows = Json::array();
  for (const auto& row : database.values(query_of(request), columns).rows) {
    Json& cells = rows.emplace_back(Json::array());
    for (const config::Value& value : row) cells.push_back(cell_of(value));
  }
  return json_response({{"columns", list_field(request, "column")}, {"rows", std::move(rows)}});
}

Response Api::details(const Request& request) {
  Json all = Json::array();
  for (const Run& run : named_runs(request)) all.push_back(details_of(run, {root_ / run.sweep}));
  return json_response(all);
}

Response Api::curves(const Request& request) {
  const std::string metric = text_field(request, "metric");
  const StepRange range{number_field(request, "from", INT64_MIN),
                        number_field(request, "to", INT64_MAX)};
  Json all = Json::array();
  for (const Run& run : named_runs(request)) {
    const Drawing drawing = curves_.draw(run, metric, range);
    Json& curve = all.emplace_back(points_of(drawing.points));
    curve["run"] = run.name();
    if (!drawing.means.empty()) curve["means"] = points_of(drawing.means);
  }
  return json_response(all);
}

Response Api::folder(const Request& request) {
  constexpr auto kinds = std::to_array({"folder", "file", "other"});
  const auto folder = RunFiles(dir_of_run(request)).list(text_field(request, "path"), 2000);
  Json entries = Json::array();
  for (const auto& [name, kind, size] : folder.entries)
    entries.push_back({{"name", name}, {"kind", kinds.at(static_cast<int>(kind))}, {"size", size}});
  return json_response({{"entries", entries}, {"total", folder.total}});
}

Response Api::file(const Request& request) {
  const std::string path = text_field(request, "path");
  auto [fd, size] = RunFiles(dir_of_run(request)).open(path);
  return {.type = type_of_file(path),
          .headers = {{"Content-Disposition", "attachment"}},
          .file = std::move(fd),
          .file_size = size};
}

Response Api::tail(const Request& request) {
  constexpr std::uint64_t most_bytes = 1 << 20;
  const std::string path = text_field(request, "path");
  const auto limit = std::min(number_field(request, "limit", most_bytes), most_bytes);
  const auto from = number_field<std::uint64_t>(request, "from", 0);
  const auto [fd, size] = RunFiles(dir_of_run(request)).open(path);
  const std::uint64_t start = std::max(from <= size ? from : 0, size - std::min(size, limit));
  std::string bytes(size - start, '\0');
  const ssize_t count = ::pread(fd.get(), bytes.data(), bytes.size(), static_cast<off_t>(start));
  if (count < 0) job::throw_system_error("read " + path);
  bytes.resize(count);
  return {.type = "application/octet-stream",
          .body = std::move(bytes),
          .headers = {{"X-Offset", std::to_string(start)}}};
}

}  // namespace xrun::runner::ui
