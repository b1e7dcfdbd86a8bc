#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/files.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/run_options.hpp"
#include "cli/views/chart.hpp"
#include "cli/views/run_views.hpp"
#include "results/differing_keys.hpp"
#include "xrun/error.hpp"

namespace xrun::cli {
namespace {

// Returns the metric that was asked for, or else the runs' main one.
std::string metric_to_plot(const std::vector<std::string>& names, const std::string& asked) {
  if (std::ranges::binary_search(names, asked)) return asked;
  if (names.empty())
    throw Error("no metric has been logged. A program appends them to $XRUN_METRICS.");
  if (asked.empty()) {
    const auto main = results::main_metrics(names, 1);
    return main.empty() ? names.front() : main.front();
  }
  results::refuse_if_several(names, asked);
  throw UsageError(fmt::format("there is no metric '{}'.{} There are {}.", asked,
                               did_you_mean(asked, names), fmt::join(names, ", ")));
}

std::string legend_of(const results::Run& run, std::span<const results::Column> keys,
                      const std::string& metric) {
  std::string label = run.id;
  for (const results::RunValues values(run); const results::Column& key : keys) {
    if (!values[key].is_null())
      label += fmt::format(" {}={}", key.name, results::plain_text(values[key]));
  }
  const auto found = run.summaries.find(metric);
  if (found == run.summaries.end()) return label + "  no values";
  return label + "  last " + format_last(found->second);
}

}  // namespace

int plot_command(Arguments& arguments) {
  constexpr std::size_t most_points = 3000;  // a few for each pixel
  constexpr std::size_t most_keys = 4;
  RunOptions options;
  std::vector<std::string> names;
  std::string metric;
  std::string file;
  Chart chart;
  arguments.option("RUN", names, "Runs or sweeps");
  arguments.require("RUN");
  arguments.option("--metric", metric, "What to draw (default: the main metric)");
  arguments.flag("--log", chart.is_logarithmic, "A logarithmic scale");
  arguments.option("-o,--output", file, "Write this SVG file instead");
  options.declare_root(arguments);
  if (!arguments.parse()) return exit_success;
  if (!file.empty() && !file.ends_with(".svg")) {
    throw UsageError(fmt::format("--output writes SVG, so '{}' should end in .svg.", file));
  }

  std::vector<results::Run> runs;
  for (const std::string& name : names) std::ranges::move(options.runs(name), back_inserter(runs));
  const std::vector<results::RunValues> values(runs.begin(), runs.end());
  chart.title = metric = metric_to_plot(results::metric_names(values), metric);
  auto [keys, overridden] = results::differing_keys(values);
  keys.resize(std::min(overridden > 0 ? overridden : keys.size(), most_keys));
  for (const results::Run& run : runs) {
    results::CurveReader curve(run.dir, {metric});
    curve.update();
    chart.series.push_back(
        {legend_of(run, keys, metric), results::thin_out(curve.points(metric), most_points)});
  }
  if (file.empty()) {
    write_result(draw_on_terminal(chart, Screen::of(stdout)));
  } else {
    write_atomically(file, draw_as_svg(chart));
  }
  return exit_success;
}

}  // namespace xrun::cli
