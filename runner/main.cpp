#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <exception>
#include <string>
#include <vector>

#include "config/error.hpp"
#include "runner/commands/commands.hpp"

namespace xrun::runner {
namespace {

void print_usage(std::FILE* stream) {
  fmt::print(stream, "Usage: xrun COMMAND [ARG...]\n\nCommands:\n");
  for (const Command& command : commands()) {
    if (!command.summary.empty()) fmt::print(stream, "  {:<12}{}\n", command.name, command.summary);
  }
  fmt::print(stream, "\n'xrun COMMAND --help' tells more.\n");
}

int dispatch(const std::vector<std::string>& words) {
  if (words.empty()) {
    print_usage(stderr);
    return exit_usage;
  }
  const std::string& name = words.front();
  if (name == "-h" || name == "--help" || name == "help") {
    print_usage(stdout);
    return exit_success;
  }
  if (name == "--version") {
    fmt::print("xrun {}\n", XRUN_VERSION);
    return exit_success;
  }
  std::vector<std::string> known;
  for (const Command& command : commands()) {
    if (command.name == name) {
      Arguments arguments(name, std::string(command.summary), {words.begin() + 1, words.end()});
      return command.run(arguments);
    }
    if (!command.summary.empty()) known.emplace_back(command.name);
  }
  throw UsageError(fmt::format("there is no command '{}'.{} See 'xrun --help'.", name,
                               did_you_mean(name, known)));
}

}  // namespace
}  // namespace xrun::runner

int main(int argc, char** argv) {
  try {
    return xrun::runner::dispatch({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "xrun: error: %s\n", error.what());
    const bool bad_input = dynamic_cast<const xrun::UsageError*>(&error) != nullptr;
    return bad_input ? xrun::runner::exit_usage : xrun::runner::exit_failure;
  }
}
