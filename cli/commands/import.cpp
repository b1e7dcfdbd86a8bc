#include "results/import/import.hpp"

#include <fmt/format.h>

#include "base/terminal.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/run_options.hpp"

namespace xrun::cli {

int import_command(Arguments& arguments) {
  RunOptions options;
  std::vector<std::string> folders;
  arguments.option("FOLDER", folders, "Such as outputs/, multirun/ or lightning_logs/");
  arguments.require("FOLDER");
  options.declare_root_only(arguments);
  if (!arguments.parse()) return exit_success;

  const auto [added, sweeps, known, moved, unreadable] =
      results::import_runs(options.root(), std::vector<Path>(folders.begin(), folders.end()), tell);
  std::string text = added > 0 ? fmt::format("imported {} run(s) in {} sweep(s) into {}", added,
                                             sweeps, short_path(options.root()))
                               : "imported no new run";
  if (known > 0) text += fmt::format("; {} had been imported before", known);
  if (moved > 0) text += fmt::format(", and {} of those have moved", moved);
  tell(text);
  return unreadable > 0 ? exit_failure : exit_success;
}

}  // namespace xrun::cli
