#include "runner/commands/commands.hpp"
#include "runner/commands/run_options.hpp"
#include "runner/search/summary.hpp"
#include "runner/terminal/run_report.hpp"
#include "runner/terminal/run_views.hpp"

namespace xrun::runner {

int show_command(Arguments& arguments) {
  RunOptions options;
  bool json = false;
  options.declare(arguments);
  arguments.flag("--json", json, "One JSON object for each run");
  if (!arguments.parse()) return exit_success;
  const std::vector<Run> runs = options.runs(options.name());
  const Screen screen = Screen::of(stdout);
  if (json) {
    for (const Run& run : runs) write_result(to_json_line(run, true));
  } else if (runs.size() == 1) {
    write_result(render_run(runs.front(), options.sweep_of(runs.front()), screen));
  } else {
    write_result(render_sweep(runs, screen));
    write_result(render_search(options.select().sweep, runs, screen));
  }
  return exit_success;
}

}  // namespace xrun::runner
