#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <set>

#include "base/shell.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/run_options.hpp"
#include "cli/views/code_views.hpp"
#include "cli/views/listing.hpp"
#include "cli/views/run_views.hpp"
#include "job/secrets.hpp"
#include "xrun/config/json.hpp"
#include "xrun/config/override.hpp"
#include "xrun/config/yaml.hpp"
#include "xrun/error.hpp"

namespace xrun::cli {
namespace {

// One of the two runs.
struct Compared {
  results::Run run;
  results::RunValues values;
  job::JobSpec spec;
  RunCode code;
};

Compared load_compared(RunOptions& options, const std::string& name) {
  const results::Run run = options.one_run(name);
  const job::SweepDir sweep = options.sweep_of(run);
  const job::JobSpec spec = job::read_spec_as_run(sweep, run.index);
  return {run, results::RunValues(run), spec, RunCode(sweep, spec)};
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
         {"code", side.code.describe()},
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

using Leaves = std::map<std::string, config::Value>;

void add_leaves(Leaves& leaves, const config::Value& node, const std::string& path) {
  if (node.is_map() && (path.empty() || !node.as_map().empty())) {
    for (const auto& [key, value] : node.as_map())
      add_leaves(leaves, value, join_path(path, key.text(), '.'));
  } else {
    leaves[path] = node;
  }
}

// The stored YAML is compared, since the index has a list as its text, and NaN as a word.
std::vector<Row> config_rows(const Compared& a, const Compared& b) {
  std::array<Leaves, 2> sides;
  add_leaves(sides[0], config::parse_yaml(a.spec.config, a.run.name()), "");
  add_leaves(sides[1], config::parse_yaml(b.spec.config, b.run.name()), "");
  Leaves either = sides[0];
  either.insert(sides[1].begin(), sides[1].end());
  std::vector<Row> rows;
  for (const auto& entry : either) {
    const std::string& key = entry.first;
    if (sides[0].contains(key) && sides[1].contains(key) &&
        sides[0][key].repr() == sides[1][key].repr())
      continue;
    const auto text = [&](const Leaves& side, bool quotes) -> std::string {
      if (!side.contains(key)) return "(no such key)";
      const config::Value& value = side.at(key);
      if (value.is_string()) return quotes ? config::to_json(value) : value.as_string();
      return value.is_bool() ? config::to_json(value) : config::Element::of(value).text;
    };
    const bool look_alike = text(sides[0], false) == text(sides[1], false);
    rows.push_back({{key},
                    {text(sides[0], look_alike), Colour::red},
                    {text(sides[1], look_alike), Colour::green}});
  }
  return rows;
}

std::vector<Row> metric_rows(const Compared& a, const Compared& b) {
  std::vector<Row> rows;
  for (const results::Column& metric : columns_of_either(a, b, results::Column::Kind::last)) {
    if (job::is_system_metric(metric.name)) continue;
    const config::Value from = a.values[metric];
    const config::Value to = b.values[metric];
    Row& row =
        rows.emplace_back(Row{{metric.name}, cell_of(metric, a.values), cell_of(metric, b.values)});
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
