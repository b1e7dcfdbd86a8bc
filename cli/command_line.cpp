#include "cli/command_line.hpp"

#include <fmt/format.h>

#include <cstdio>

#include "cli/commands/commands.hpp"
#include "runner/library/launch.hpp"
#include "xrun/launchers/registry.hpp"

namespace xrun::cli {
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
  if (name == runner::background_word) return dispatch({words.begin() + 1, words.end()});
  if (name == "help" && words.size() == 2) return dispatch({words[1], "--help"});
  if (name == "-h" || name == "--help" || name == "help") {
    print_usage(stdout);
    return exit_success;
  }
  if (name == "--version") {
    fmt::print("xrun {}\n", job::xrun_version());
    return exit_success;
  }
  if (name == runner::task_word || name == runner::call_word) {
    throw Error(
        "this job belongs to a program that is built on xrun's library, and plain xrun was started "
        "in its place. Is that program still there? On Kubernetes, launcher.xrun must name it.");
  }
  for (const launchers::HelperCommand& helper : launchers::helper_commands()) {
    if (helper.matches(words)) return helper.run(words);
  }
  std::vector<std::string> known;
  for (const Command& command : commands()) {
    if (command.name == name) {
      Arguments arguments("xrun " + name, std::string(command.summary),
                          {words.begin() + 1, words.end()});
      return command.run(arguments);
    }
    if (!command.summary.empty()) known.emplace_back(command.name);
  }
  throw UsageError(fmt::format("there is no command '{}'.{} See 'xrun --help'.", name,
                               did_you_mean(name, known)));
}

}  // namespace

int run_command_line(const std::vector<std::string>& words) {
  return reporting_errors([&] { return dispatch(words); });
}

int reporting_errors(const std::function<int()>& body) {
  try {
    return body();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "xrun: error: %s\n", error.what());
    return dynamic_cast<const UsageError*>(&error) != nullptr ? exit_usage : exit_failure;
  }
}

}  // namespace xrun::cli
