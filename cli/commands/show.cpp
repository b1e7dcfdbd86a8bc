#include "cli/commands/commands.hpp"
#include "cli/commands/run_options.hpp"
#include "cli/views/run_report.hpp"
#include "cli/views/run_views.hpp"
#include "cli/views/search_summary.hpp"

namespace xrun::cli {

int show_command(Arguments& arguments) {
  RunOptions options;
  bool json = false;
  options.declare(arguments);
  arguments.flag("--json", json, "One JSON object for each run");
  if (!arguments.parse()) return exit_success;
  const std::vector<results::Run> runs = options.runs(options.name());
  const Screen screen = Screen::of(stdout);
  if (json) {
    for (const results::Run& run : runs) write_result(results::to_json_line(run, true));
  } else if (runs.size() == 1) {
    write_result(render_run(runs.front(), options.sweep_of(runs.front()), screen));
  } else {
    write_result(render_sweep(runs, screen));
    write_result(render_search(options.select().sweep, runs, screen));
  }
  return exit_success;
}

}  // namespace xrun::cli
