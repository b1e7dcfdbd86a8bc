#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/files.hpp"
#include "base/shell.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/run_options.hpp"
#include "cli/views/code_views.hpp"
#include "cli/views/family_views.hpp"
#include "cli/views/run_views.hpp"
#include "cli/views/search_views.hpp"
#include "cli/views/table.hpp"
#include "job/checkpoints.hpp"
#include "job/parent.hpp"
#include "job/secrets.hpp"
#include "job/sweep.hpp"
#include "xrun/config/yaml.hpp"
#include "xrun/error.hpp"

namespace xrun::cli {
namespace {

std::string time_taken(double started, const std::optional<double>& ended) {
  return ended ? format_duration(Seconds(*ended - started)) : "";
}

std::string render_facts(results::RunDatabase& database, const results::Run& run,
                         const job::JobSpec& spec, const job::SweepDir& sweep,
                         const Screen& screen) {
  const job::SweepManifest manifest = job::read_manifest(sweep);
  job::SweepState records(sweep, manifest.jobs);
  records.refresh();
  const job::DriverRecord& record = records[run.index];

  std::vector<Row> facts;
  const auto add = [&](const char* name, const std::string& text, Colour colour = Colour::plain) {
    if (!text.empty()) facts.push_back({{name, Colour::dim}, {text, colour}});
  };
  add("run", run.id + "  " + run.name());
  add("name", run.sweep_name.empty() ? "" : given_name(run));
  add("status", std::string(job::status_name(run.status)), colour_of(run.status));
  if (run.status == job::Status::queued) add("waiting", record.detail);
  if (spec.parent) {
    add("parent", describe_parent(database, *spec.parent));
    if (const auto checkpoint = job::chosen_checkpoint(*spec.parent, {run.dir}))
      add("from", short_path(*checkpoint));
  }
  add("tags", join(run.tags, ", "));
  add("note", run.note);
  for (const std::string& notice : run.notices) add("notice", notice, Colour::yellow);
  if (run.is_imported()) {
    add("imported", "from " + short_path(run.dir));
    add("overrides", shell_join(run.overrides));
    return render_table({}, std::move(facts), screen);
  }
  add("submitted",
      fmt::format("{} by {} on {}", format_time(manifest.created), manifest.user, manifest.host));
  if (run.started) add("took", time_taken(*run.started, run.ended));
  const bool shows_handle = !spec.is_local() && !record.handle.empty();
  add("launcher", run.launcher + (shows_handle ? " (" + record.handle + ")" : ""));
  add("directory", short_path(run.dir));
  add("overrides", shell_join(run.overrides));
  add("program", shell_join(spec.command));
  const RunCode code(sweep, spec);
  add("code", code.describe());
  if (size_of(code.diff_file()) > 0) add("changes", short_path(code.diff_file()));
  add("xrun", spec.xrun_version);
  add("repeat", results::repeat_command(run.id, sweep));
  return render_table({}, std::move(facts), screen);
}

std::string render_summaries(const results::MetricSummaries& summaries, const Screen& screen) {
  const auto extreme = [](double value, std::int64_t step) {
    return std::isnan(value) ? "" : fmt::format("{} at {}", format_metric(value), step);
  };
  std::vector<Row> rows;
  for (const auto& [name, each] : summaries) {
    rows.push_back({{name},
                    {format_last(each)},
                    {std::to_string(each.last_step)},
                    {extreme(each.min, each.min_step)},
                    {extreme(each.max, each.max_step)}});
  }
  return rows.empty() ? "" : render_table({"metric", "last", "step", "min", "max"}, rows, screen);
}

std::string render_attempts(const results::Run& run, const Screen& screen) {
  if (run.is_imported()) return "";
  const job::History history = job::read_history({run.dir});
  std::vector<Row> rows;
  for (const job::Attempt& attempt : history.attempts) {
    const bool is_last = &attempt == &history.attempts.back();
    const std::string end(is_last ? job::status_name(run.status) : "left no word of its end");
    rows.push_back({{std::to_string(rows.size())},
                    {format_time(attempt.started)},
                    {time_taken(attempt.started, attempt.ended)},
                    {attempt.failure ? attempt.failure->reason : end}});
  }
  return rows.empty() ? "" : render_table({"attempt", "started", "took", "end"}, rows, screen);
}

config::Value parse_report(const std::string& report) {
  try {
    return config::parse_yaml(report, "a rank's report");
  } catch (const UsageError&) {
    return {};  // the JSON has characters that YAML forbids
  }
}

std::string render_ranks(const std::vector<job::RankRecord>& ranks, const Screen& screen) {
  std::vector<std::string> header{"rank", "host"};
  std::vector<Row> rows;
  std::vector<config::Value> reports;
  for (const job::RankRecord& rank : ranks) {
    rows.push_back({{std::to_string(rank.rank)}, {rank.host}});
    reports.push_back(parse_report(rank.report));
  }
  for (const char* key : {"device", "backend", "samples", "param_hash"}) {
    const auto value_in = [key](const config::Value& report) { return report.child(key); };
    if (std::ranges::none_of(reports, value_in)) continue;
    header.emplace_back(key);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const config::Value* value = value_in(reports[i]);
      rows[i].push_back({value != nullptr ? results::plain_text(*value) : ""});
    }
  }
  if (std::ranges::any_of(ranks, [](const auto& rank) { return !rank.python_start.empty(); })) {
    header.emplace_back("Python started");
    for (std::size_t i = 0; i < rows.size(); ++i) rows[i].push_back({ranks[i].python_start});
  }
  header.emplace_back("exit");
  for (std::size_t i = 0; const job::RankRecord& rank : ranks) {
    rows[i++].push_back({rank.signal      ? fmt::format("signal {}", *rank.signal)
                         : rank.exit_code ? std::to_string(*rank.exit_code)
                                          : ""});
  }
  return rows.empty() ? "" : render_table(header, std::move(rows), screen);
}

std::string render_checkpoints(const job::JobDir& dir, const Screen& screen) {
  std::vector<Row> rows;
  for (const job::Checkpoint& each : job::list_checkpoints(dir)) {
    rows.push_back({{format_bytes(static_cast<double>(each.bytes))},
                    {short_path(each.path) + (each.is_folder ? "/" : "")}});
  }
  return rows.empty() ? "" : render_table({"size", "checkpoint"}, rows, screen);
}

std::string render_config(const std::string& yaml, const Screen& screen) {
  if (yaml == "{}\n") return "";
  std::string text = screen.paint("config", Colour::bold) + '\n';
  for (const std::string& line : split(yaml, '\n')) {
    if (!line.empty()) text += "  " + printable(line) + '\n';
  }
  return text;
}

// What the database does not hold is read from the run's files.
std::string render_run(results::RunDatabase& database, const results::Run& run,
                       const job::SweepDir& sweep, const Screen& screen) {
  const job::JobSpec spec = job::read_spec_as_run(sweep, run.index);
  const std::string cause = run.failure ? screen.paint("first cause", Colour::bold) + '\n' +
                                              render_failure(*run.failure, screen)
                                        : "";
  // The longest part comes first, so that the rest is still on the screen.
  std::vector<std::string> parts{render_config(spec.config, screen),
                                 render_facts(database, run, spec, sweep, screen),
                                 render_summaries(run.summaries, screen),
                                 render_checkpoints({run.dir}, screen),
                                 render_attempts(run, screen),
                                 render_ranks(run.ranks, screen),
                                 render_children(database, run, screen),
                                 cause};
  std::erase(parts, "");
  return join(parts, "\n");
}

}  // namespace

int show_command(Arguments& arguments) {
  RunOptions options;
  bool json = false;
  options.declare(arguments);
  arguments.flag("--json", json, "One JSON object for each run");
  if (!arguments.parse()) return exit_success;
  const std::vector<results::Run> runs = options.runs(options.name());
  const Screen screen = Screen::of(stdout);
  if (json) {
    write_result(runs.size() == 1 ? results::to_json_line(runs.front(), true)
                                  : sweep_as_json(options.select().sweep, runs, options.by()));
  } else if (runs.size() == 1) {
    write_result(
        render_run(options.database(), runs.front(), options.sweep_of(runs.front()), screen));
  } else {
    write_result(render_sweep(runs, screen));
    write_result(render_family(options.database(), runs, screen));
    write_result(render_findings(options.select().sweep, runs, options.by(), screen));
  }
  return exit_success;
}

}  // namespace xrun::cli
