#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/shell.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/run_options.hpp"
#include "cli/views/code_diff.hpp"
#include "cli/views/listing.hpp"
#include "cli/views/run_report.hpp"
#include "xrun/config/json.hpp"

namespace xrun::cli {
namespace {

struct Compared {
  results::Run run;
  results::RunValues values;
  job::JobSpec spec;
  CodeVersion code;
};

Compared load_compared(RunOptions& options, const std::string& name) {
  const results::Run run = options.one_run(name);
  const job::SweepDir sweep = options.sweep_of(run);
  const job::JobSpec spec = job::read_spec(sweep.spec(run.index));
  return {run, results::RunValues(run), spec, CodeVersion::of(spec, sweep)};
}

std::set<results::Column> columns_of_either(const Compared& a, const Compared& b,
                                            results::Column::Kind kind) {
  std::set<results::Column> columns;
  for (const Compared* side : {&a, &b}) {
    for (const results::Column& column : side->values.columns(kind)) columns.insert(column);
  }
  return columns;
}

std::vector<Row> job_rows(const Compared& a, const Compared& b) {
  const auto facts = [](const Compared& side) {
    const job::Resources& shape = side.spec.resources;
    return std::array<std::pair<const char*, std::string>, 6>{
        {{"status", std::string(job::status_name(side.run.status))},
         {"code", describe_code(side.spec.code)},
         {"program", shell_join(side.spec.recipe.command)},
         {"launcher", side.run.launcher},
         {"ranks", fmt::format("{} x {}", shape.nodes, shape.procs_per_node)},
         {"xrun", side.spec.xrun_version}}};
  };
  std::vector<Row> rows;
  const auto others = facts(b);
  for (std::size_t i = 0; const auto& [name, text] : facts(a)) {
    const std::string& other = others.at(i++).second;
    if (text != other) rows.push_back({{name, Colour::dim}, {text}, {other}});
  }
  return rows;
}

std::vector<Row> config_rows(const Compared& a, const Compared& b) {
  std::vector<Row> rows;
  for (const results::Column& key : columns_of_either(a, b, results::Column::Kind::config)) {
    const bool looks_alike =
        results::plain_text(a.values[key]) == results::plain_text(b.values[key]);
    const auto text = [&](const Compared& side) -> std::string {
      const config::Value value = side.values[key];
      if (value.is_null() && std::ranges::count(side.values.columns(key.kind), key) == 0)
        return "(no such key)";
      return looks_alike || value.is_null() ? config::to_json(value) : results::plain_text(value);
    };
    if (text(a) == text(b)) continue;
    rows.push_back({{key.name}, {text(a), Colour::red}, {text(b), Colour::green}});
  }
  return rows;
}

std::vector<Row> metric_rows(const Compared& a, const Compared& b) {
  std::vector<Row> rows;
  for (const results::Column& metric : columns_of_either(a, b, results::Column::Kind::last)) {
    const config::Value from = a.values[metric];
    const config::Value to = b.values[metric];
    Row& row = rows.emplace_back(Row{{metric.name}, cell_of(metric, from), cell_of(metric, to)});
    const double change = from.is_null() || to.is_null() ? 0 : to.as_double() - from.as_double();
    if (change != 0 && std::isfinite(change)) {
      row.push_back({(change > 0 ? "+" : "") + format_metric(change)});
    }
  }
  return rows;
}

}  // namespace

int diff_command(Arguments& arguments) {
  RunOptions options;
  std::string first;
  std::string second;
  arguments.option("A", first, "A run");
  arguments.option("B", second, "Another run");
  arguments.require("A");
  arguments.require("B");
  options.declare_root(arguments);
  if (!arguments.parse()) return exit_success;
  const Compared a = load_compared(options, first);
  const Compared b = load_compared(options, second);
  const Screen screen = Screen::of(stdout);

  std::vector<Row> rows = job_rows(a, b);
  const auto add_part = [&](const char* title, const std::vector<Row>& part, const char* if_none) {
    rows.emplace_back();
    rows.push_back({{title, Colour::bold}, {part.empty() ? if_none : ""}});
    rows.insert(rows.end(), part.begin(), part.end());
  };
  add_part("config", config_rows(a, b), "the same");
  add_part("metrics", metric_rows(a, b), "none");
  write_result(render_table({"", a.run.id, b.run.id}, std::move(rows), screen) + '\n' +
               render_code_diff(a.code, b.code, screen));
  return exit_success;
}

}  // namespace xrun::cli
