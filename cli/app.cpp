#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "base/process.hpp"
#include "cli/command_line.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/submit.hpp"
#include "runner/library/launch.hpp"
#include "xrun/main.hpp"

namespace xrun {
namespace {

using cli::Command;
using cli::commands;

// An app lacks the commands that work on xrun's own config tree, since it has its own.
bool suits_an_app(const Command& command) {
  constexpr auto others =
      std::to_array<std::string_view>({"train", "run", "config", "init", "completion", "complete"});
  return std::ranges::count(others, command.name) == 0;
}

std::string app_summary() {
  std::vector<std::string_view> names;
  for (const Command& command : commands() | std::views::filter(suits_an_app)) {
    if (!command.summary.empty()) names.push_back(command.name);
  }
  return fmt::format("Runs this program as a job or a sweep. It also takes xrun's commands: {}.",
                     fmt::join(names, ", "));
}

}  // namespace

int main(int argc, const char* const* argv, const std::function<void(const Rank&)>& task,
         const config::Tree& tree) {
  using namespace cli;
  const std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  const std::string first = words.empty() ? "" : words.front();
  const auto command = std::ranges::find(commands(), first, &Command::name);
  if (first == runner::background_word || (command != commands().end() && suits_an_app(*command))) {
    return run_command_line(words);
  }
  return reporting_errors([&] {
    if (first == runner::task_word) {
      task(Rank::current());
      return exit_success;
    }
    Arguments arguments(own_executable().filename(), app_summary(), words);
    return submit_task(arguments, runner::Task::of_this_program({runner::task_word}, tree));
  });
}

}  // namespace xrun
