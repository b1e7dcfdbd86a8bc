#include <fmt/format.h>

#include <set>

#include "config/error.hpp"
#include "config/text.hpp"
#include "config/yaml.hpp"
#include "job/spec.hpp"
#include "runner/commands/commands.hpp"
#include "runner/commands/run_options.hpp"
#include "runner/sweep/follow.hpp"
#include "runner/terminal/log_follower.hpp"
#include "runner/terminal/run_views.hpp"
#include "runner/terminal/table.hpp"

namespace xrun::runner {
namespace {

std::string render_runs(const std::vector<Run>& runs, const Screen& screen) {
  std::set<std::string> names;
  for (const Run& run : runs) {
    for (const auto& [name, value] : run.metrics) names.insert(name);
  }
  const auto metrics = main_metrics({names.begin(), names.end()}, 3);
  std::vector<std::string> header{"id", "job", "status"};
  header.insert(header.end(), metrics.begin(), metrics.end());
  header.emplace_back("overrides");
  std::vector<Row> rows;
  for (const Run& run : runs) {
    Row& row =
        rows.emplace_back(Row{{run.id},
                              {run.name()},
                              {std::string(job::status_name(run.status)), colour_of(run.status)}});
    for (const std::string& name : metrics)
      row.push_back({run.metrics.contains(name) ? format_metric(run.metrics.at(name)) : ""});
    row.push_back({config::join(run.overrides, " ")});
  }
  return render_table(header, std::move(rows), screen);
}

std::string render_ranks(const std::vector<job::RankRecord>& ranks, const Screen& screen) {
  const std::vector<std::string> header{"rank",    "host",    "device",
                                        "backend", "samples", "param_hash"};
  std::vector<Row> rows;
  for (const job::RankRecord& rank : ranks) {
    const config::Value report = config::parse_yaml(rank.report, "a rank's report");
    Row& row = rows.emplace_back(Row{{std::to_string(rank.rank)}, {rank.host}});
    for (std::size_t i = row.size(); i < header.size(); ++i) {
      const config::Value* value = report.child(header[i]);
      row.push_back({value != nullptr ? value->text() : ""});
    }
  }
  return render_table(header, std::move(rows), screen);
}

std::string render_run(const Run& run, const Screen& screen) {
  std::vector<Row> facts{
      {{"run"}, {run.id + "  " + run.name()}},
      {{"status"}, {std::string(job::status_name(run.status)), colour_of(run.status)}},
      {{"launcher"}, {run.launcher}},
      {{"directory"}, {short_path(run.dir)}},
      {{"overrides"}, {config::join(run.overrides, " ")}},
      {{"attempts"}, {std::to_string(run.attempts)}}};
  for (const auto& [name, value] : run.metrics) facts.push_back({{name}, {format_metric(value)}});
  std::string text = render_table({}, facts, screen);
  if (!run.ranks.empty()) text += '\n' + render_ranks(run.ranks, screen);
  if (run.failure) text += '\n' + render_failure(*run.failure, screen);
  return text;
}

}  // namespace

int ls_command(Arguments& arguments) {
  RunOptions options;
  bool json = false;
  options.declare_root(arguments);
  arguments.flag("--json", json, "One JSON object a line");
  if (!arguments.parse()) return exit_success;
  const std::vector<Run> runs = options.database().runs();
  if (json) {
    for (const Run& run : runs) fmt::print("{}", to_json_line(run, false));
  } else if (runs.empty()) {
    tell(fmt::format("there are no runs in {}", options.root().string()));
  } else {
    write_out(stdout, render_runs(runs, Screen::of(stdout)));
  }
  return exit_success;
}

int show_command(Arguments& arguments) {
  RunOptions options;
  bool json = false;
  options.declare(arguments);
  arguments.flag("--json", json, "One JSON object for each run");
  if (!arguments.parse()) return exit_success;
  const Selection selection = options.select();
  const std::vector<Run> runs = options.database().runs(selection.sweep.name(), selection.index);
  const Screen screen = Screen::of(stdout);
  if (json) {
    for (const Run& run : runs) fmt::print("{}", to_json_line(run, true));
  } else {
    write_out(stdout,
              runs.size() == 1 ? render_run(runs.front(), screen) : render_sweep(runs, screen));
  }
  return exit_success;
}

int logs_command(Arguments& arguments) {
  RunOptions options;
  bool follows = false;
  int rank = 0;
  options.declare(arguments);
  arguments.flag("-f,--follow", follows, "Go on until the job ends");
  arguments.option("--rank", rank, "Whose output (default: 0)");
  if (!arguments.parse()) return exit_success;
  const Run run = options.select_one();
  const job::SweepDir sweep{options.root() / run.sweep};
  const int ranks = job::read_spec(sweep.spec(run.index)).resources.world_size();
  if (rank < 0 || rank >= ranks)
    throw UsageError(fmt::format("run {} has the ranks 0 to {}", run.id, ranks - 1));
  LogFollower log;
  const auto copy = [&] { log.copy_rest(sweep.readable(run.index).log(rank)); };
  if (follows) watch_quietly({sweep, run.index}, copy);
  copy();
  if (!follows && run.attempts == 0)
    tell(fmt::format("run {} has not started; see 'xrun show {}'", run.id, run.id));
  return exit_success;
}

}  // namespace xrun::runner
