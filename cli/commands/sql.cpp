#include "cli/commands/commands.hpp"
#include "cli/commands/run_options.hpp"
#include "cli/views/table.hpp"

namespace xrun::cli {

int sql_command(Arguments& arguments) {
  RunOptions options;
  OutputFormat format;
  std::string statement;
  arguments.option("SELECT", statement, "Over the views runs, params, metrics, tags and sweeps");
  arguments.require("SELECT");
  format.declare(arguments);
  options.declare_root_only(arguments);
  if (!arguments.parse()) return exit_success;
  write_result(format.render(options.database().sql(statement), Screen::of(stdout)));
  return exit_success;
}

}  // namespace xrun::cli
