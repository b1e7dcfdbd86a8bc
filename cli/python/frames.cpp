// The tables behind xrun.runs() and xrun.metrics().

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/terminal.hpp"
#include "cli/commands/metrics.hpp"
#include "cli/python/requests.hpp"
#include "xrun/config/json.hpp"

namespace xrun::cli {
namespace {

using config::Value;
using results::Column;

std::vector<std::string> texts_of(const Value& list) {
  std::vector<std::string> texts;
  for (const Value& item : list.as_list()) texts.push_back(item.text());
  return texts;
}

// Returns xrun's own keys, the config keys of the runs' sweeps, and their metrics' last values.
std::vector<Column> all_columns(std::span<const results::RunValues> runs) {
  std::set<const Column*> sweeps;  // the runs of a sweep share their list of columns
  std::set<Column> found;
  for (const results::RunValues& run : runs) {
    if (!sweeps.insert(run.columns().data()).second) continue;
    for (const Column::Kind kind : {Column::Kind::config, Column::Kind::last})
      found.insert(run.columns(kind).begin(), run.columns(kind).end());
  }
  std::vector<Column> columns;
  for (const std::string& name : results::field_names()) columns.push_back(Column::field(name));
  columns.insert(columns.end(), found.begin(), found.end());
  return columns;
}

// The frame has `dir`, which is no key of xrun's otherwise.
std::string title_of(const Column& column, const results::Catalog& catalog) {
  std::string title = catalog.title(column);
  if (title != "dir") return title;
  return column.is_metric() ? "last(dir)" : "config.dir";
}

const char* kind_of(const Column& column) {
  if (column.is_metric()) return "metric";
  return column.kind == Column::Kind::field ? "field" : "config";
}

Value column_of(const std::string& name, const char* kind, Value::List values) {
  return Value(Value::Map{{"name", name}, {"kind", kind}, {"values", Value(std::move(values))}});
}

Value folders_of(results::RunDatabase& database, const Path& root,
                 std::span<const results::RunValues> runs) {
  std::map<std::string, std::string> by_run;
  for (const auto& row : database.sql("SELECT run, dir FROM runs").rows)
    by_run.emplace(row[0].text(), row[1].text());
  const Column name = Column::field("run");
  Value::List folders;
  for (const results::RunValues& run : runs)
    folders.emplace_back((root / by_run[run[name].text()]).string());
  return column_of("dir", "field", std::move(folders));
}

}  // namespace

void answer_runs(const Value& request, RunOptions& options) {
  const Path root = options.root();
  results::RunDatabase& database = options.database();
  results::Query query{request.at("where").text(), texts_of(request.at("sort"))};
  if (const std::string name = request.at("sweep").text(); !name.empty()) {
    const auto [sweep, index] = database.select(name);
    if (index)
      throw UsageError(fmt::format("'{}' is one run. Give its sweep, {}.", name, sweep.name()));
    query.sweep = sweep.name();
  }
  const bool is_empty = database.sweeps().empty();
  if (is_empty) {
    tell(fmt::format("there are no runs in {}. root= names another folder.", root.string()));
    query = {};
  }
  const results::Catalog catalog = database.catalog(query.sweep);
  const std::vector<results::RunValues> runs = database.all_values(query).runs;
  std::vector<Column> columns = all_columns(runs);
  for (const std::string& name : texts_of(request.at("extra"))) {
    if (!is_empty) results::find_or_add(columns, catalog.find(name));
  }

  Value::List frame;
  for (const Column& column : columns) {
    Value::List values;
    Value::List repeats;
    for (const results::RunValues& run : runs) {
      values.push_back(run[column]);
      if (column.kind == Column::Kind::last) repeats.emplace_back(run.repeats(column));
    }
    const std::string title = title_of(column, catalog);
    frame.push_back(column_of(title, kind_of(column), std::move(values)));
    if (std::ranges::any_of(repeats, [](const Value& count) { return count.as_int() > 1; }))
      frame.push_back(column_of("repeats(" + title + ")", "count", std::move(repeats)));
  }
  frame.insert(frame.begin() + std::ssize(results::field_names()),
               folders_of(database, root, runs));
  write_result(config::to_json(Value(std::move(frame)), config::NonFinite::bare));
}

void answer_metrics(const Value& request, RunOptions& options) {
  static_assert(sizeof(results::CurvePoint) == 16);
  const CurveSelection curves(options, texts_of(request.at("runs")), texts_of(request.at("keys")));
  curves.stream([](const std::string& run, const std::string& metric, auto points) {
    std::string bytes =
        fmt::format("[{}, {}, {}]\n", config::to_json(run), config::to_json(metric), points.size());
    write_result(bytes.append(reinterpret_cast<const char*>(points.data()), points.size_bytes()));
  });
}

}  // namespace xrun::cli
