#include "cli/python/requests.hpp"

#include <unistd.h>

#include <iostream>
#include <iterator>

#include "base/terminal.hpp"
#include "cli/commands/commands.hpp"
#include "runner/library/launch.hpp"
#include "xrun/config/yaml.hpp"
#include "xrun/error.hpp"

namespace xrun::cli {

int python_command(Arguments& arguments) {
  RunOptions options;
  std::string action;
  std::string function;
  arguments.option("ACTION", action, "What the Python module asks for");
  arguments.option("FUNCTION", function, "For the record of a launch");
  options.declare_root(arguments);
  if (!arguments.parse()) return exit_success;
  const auto request = [] {
    const std::string text(std::istreambuf_iterator<char>(std::cin), {});
    return config::parse_yaml(text, "the call from Python");
  };
  if (action == "config") {
    write_result(request().repr());
  } else if (action == "runs") {
    answer_runs(request(), options);
  } else if (action == "metrics") {
    answer_metrics(request(), options);
  } else if (action == "launch") {
    const config::Value launch = runner::receive_message(STDIN_FILENO);
    if (!launch.is_null()) answer_launch(launch, STDIN_FILENO);
  } else {
    throw UsageError("only the Python module xrun runs this command. Is it of the same version?");
  }
  return exit_success;
}

}  // namespace xrun::cli
