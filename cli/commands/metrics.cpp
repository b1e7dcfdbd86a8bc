#include "cli/commands/metrics.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "cli/commands/commands.hpp"
#include "cli/views/run_views.hpp"
#include "cli/views/table.hpp"
#include "results/curves/curve_stream.hpp"
#include "xrun/config/json.hpp"
#include "xrun/error.hpp"

namespace xrun::cli {
namespace {

// Writes the rows of `xrun metrics` as they come. A table's widths follow from the runs' summaries.
class PointWriter {
 public:
  PointWriter(const OutputFormat& format, const CurveSelection& curves) : format_(format) {
    for (const std::string& metric : curves.metrics())
      key_width_ = std::max(key_width_, width_of(printable(metric)));
    for (const results::Run& run : curves.runs()) {
      run_width_ = std::max(run_width_, width_of(printable(run.name())));
      for (const auto& [metric, summary] : run.summaries)
        step_width_ = std::max(step_width_, fmt::formatted_size("{}", summary.last_step));
    }
  }

  void write_header() const {
    if (format_.json) return;
    write_result(format_.csv ? "run,key,step,value\n"
                             : fmt::format("{}{:<{}}  value\n", start_of_row("run", "key"), "step",
                                           step_width_));
  }

  void write(const std::string& run, const std::string& metric,
             std::span<const results::CurvePoint> points) const {
    const std::string start = start_of_row(run, metric);
    std::string text;
    const auto out = std::back_inserter(text);
    for (const auto& [step, number] : points) {
      const config::Value value(number);
      text += start;
      if (format_.json) {
        fmt::format_to(out, "{}, \"value\": {}}}\n", step, config::to_json(value));
      } else if (format_.csv) {
        fmt::format_to(out, "{},{}\n", step, value.text());
      } else {
        fmt::format_to(out, "{:<{}}  {}\n", step, step_width_, value.text());
      }
    }
    write_result(is_terminal_ ? printable(text, true) : text);
  }

 private:
  static std::string padded(const std::string& text, std::size_t width) {
    const std::string shown = printable(text);
    return shown + std::string(width - width_of(shown) + 2, ' ');
  }

  std::string start_of_row(const std::string& run, const std::string& metric) const {
    if (format_.csv) return fmt::format("{},{},", csv_cell(run), csv_cell(metric));
    if (!format_.json) return padded(run, run_width_) + padded(metric, key_width_);
    return fmt::format(R"({{"run": {}, "key": {}, "step": )", config::to_json(run),
                       config::to_json(metric));
  }

  const OutputFormat& format_;
  bool is_terminal_ = Screen::of(stdout).is_terminal;
  std::size_t run_width_ = 3;
  std::size_t key_width_ = 3;
  std::size_t step_width_ = 4;
};

// Finds the runs of many names. Looking one up takes time in proportion to its sweep, so a sweep
// that is named often, as by the rows of a DataFrame, is read once and whole.
class RunFinder {
 public:
  explicit RunFinder(RunOptions& options) : options_(options) {}

  std::vector<results::Run> find(const std::string& name) {
    constexpr int often = 3;
    const std::string sweep = name.substr(0, name.rfind('/'));
    if (sweep != name && ++times_named_[sweep] == often) {
      results::RunDatabase& database = options_.database();
      for (results::Run& run : database.runs(database.select(sweep).sweep.name()))
        known_[fmt::format("{}/{}", sweep, run.index)] = std::move(run);
    }
    const auto found = known_.find(name);
    return found == known_.end() ? options_.runs(name) : std::vector{found->second};
  }

 private:
  RunOptions& options_;
  std::map<std::string, int> times_named_;
  std::map<std::string, results::Run> known_;
};

}  // namespace

CurveSelection::CurveSelection(RunOptions& options, const std::vector<std::string>& names,
                               const std::vector<std::string>& metrics) {
  RunFinder finder(options);
  std::set<std::string> taken;
  std::set<std::string> logged;
  for (const std::string& name : names) {
    for (results::Run& run : finder.find(name)) {
      for (const auto& [metric, summary] : run.summaries) logged.insert(metric);
      if (taken.insert(run.name()).second) runs_.push_back(std::move(run));
    }
  }
  const std::vector<std::string> known(logged.begin(), logged.end());
  if (metrics.empty())
    std::ranges::remove_copy_if(known, std::back_inserter(metrics_), job::is_system_metric);
  for (const std::string& metric : metrics) {
    if (!logged.contains(metric) && !runs_.empty()) {
      results::refuse_if_several(known, metric);
      throw UsageError(
          fmt::format("there is no metric '{}'.{} {}", metric, did_you_mean(metric, known),
                      known.empty() ? "These runs have logged none."
                                    : fmt::format("There are {}.", fmt::join(known, ", "))));
    }
    if (std::ranges::count(metrics_, metric) == 0) metrics_.push_back(metric);
  }
}

void CurveSelection::stream(const OnStretch& on_stretch) const {
  std::set<std::string> means;
  std::vector<const results::Run*> with_notices;
  for (const results::Run& run : runs_) {
    const std::string name = run.name();
    results::stream_curves(run.dir, metrics_, [&](const std::string& metric, auto points) {
      on_stretch(name, metric, points);
      const auto found = run.summaries.find(metric);
      if (found != run.summaries.end() && found->second.repeats > 1)
        means.insert(metric + mark_of_mean(found->second.repeats));
    });
    if (!run.notices.empty()) with_notices.push_back(&run);
  }
  if (!means.empty()) tell(fmt::format("within a run: {}", fmt::join(means, ", ")));
  if (with_notices.empty()) return;
  const std::size_t others = with_notices.size() - 1;
  tell(fmt::format("run {}{}: {}", with_notices.front()->id,
                   others > 0 ? fmt::format(" (and {} more with notices)", others) : "",
                   fmt::join(with_notices.front()->notices, "; ")));
}

int metrics_command(Arguments& arguments) {
  RunOptions options;
  OutputFormat format;
  std::vector<std::string> names;
  std::vector<std::string> metrics;
  arguments.option("RUN", names, "Runs or sweeps");
  arguments.require("RUN");
  arguments.option("--metric", metrics, "Only this one; may be given several times (default: all)");
  format.declare(arguments);
  options.declare_root(arguments);
  if (!arguments.parse()) return exit_success;
  const bool is_for_scripts = format.is_for_scripts();

  const CurveSelection curves(options, names, metrics);
  const PointWriter writer(format, curves);
  if (is_for_scripts || !curves.metrics().empty()) writer.write_header();
  curves.stream(std::bind_front(&PointWriter::write, &writer));
  if (curves.metrics().empty())
    tell("no metric has been logged. A program appends them to $XRUN_METRICS.");
  return exit_success;
}

}  // namespace xrun::cli
