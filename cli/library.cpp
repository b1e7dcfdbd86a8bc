// The entry points of a program that is built on the library: xrun::init() and xrun::main().

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "base/process.hpp"
#include "cli/commands/commands.hpp"
#include "cli/follow.hpp"
#include "runner/library/launch.hpp"
#include "runner/library/request.hpp"
#include "runner/sweep/plan.hpp"
#include "xrun/config/yaml.hpp"
#include "xrun/launchers/registry.hpp"
#include "xrun/main.hpp"

namespace xrun::cli {
namespace {

using config::Value;
using Words = std::vector<std::string>;

constexpr int socket_to_caller = 3;

job::SweepDir drive(const Value& request) {
  const config::Composition composition = runner::composition_of_launch(request);
  runner::Plan plan(
      runner::Task::of_this_program({runner::call_word, request.at("function").text()}),
      composition, false);
  plan.add(composition, {});
  run_quietly(plan.dir(), plan.create(false), plan.jobs(),
              [] { return runner::caller_has_left(socket_to_caller); });
  return plan.dir();
}

// Plans and drives the job that xrun::launch asks for, in the process that it started for that.
int serve_launch() {
  const Value request = runner::receive_message(socket_to_caller);
  if (request.is_null()) throw UsageError("only xrun::launch starts a program in this way");
  Value reply{Value::Map()};
  try {
    reply.put("sweep", drive(request).path.string());
  } catch (const UsageError& error) {
    reply.put("refusal", error.what());
  } catch (const std::exception& error) {
    reply.put("error", error.what());
  }
  runner::send_message(socket_to_caller, to_yaml(reply));
  return exit_success;
}

// Whether these are the arguments of a supervisor, a worker, or a helper of one launcher.
bool is_for_xrun_itself(const Words& words) {
  std::vector<launchers::HelperCommand> own = launchers::helper_commands();
  own.push_back({"node", {"--spec"}});
  own.push_back({"worker", {"--spec"}});
  own.push_back({"keep", {"--program"}});
  own.push_back({runner::background_word, {"--root"}});
  return std::ranges::any_of(own, [&](const auto& command) { return command.matches(words); });
}

// An app lacks the commands that work on xrun's own config tree, since it has its own.
bool suits_an_app(const Command& command) {
  constexpr auto others = std::to_array<std::string_view>(
      {"train", "run", "config", "init", "completion", "complete", "python"});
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
}  // namespace xrun::cli

void xrun::init(const std::map<std::string, Function>& functions) {
  using namespace cli;
  Words names;
  for (const auto& [name, function] : functions) names.push_back(name);
  Words words = own_command_line();
  words.erase(words.begin());
  const std::string first = words.empty() ? "" : words.front();

  if (is_for_xrun_itself(words)) std::exit(run_command_line(words));
  if (first == runner::launch_word) std::exit(reporting_errors(serve_launch));
  if (first == runner::call_word && words.size() == 2) {
    std::exit(reporting_errors([&] {
      runner::check_function_name(words[1], names);
      return runner::call_function(functions.at(words[1]));
    }));
  }
  if (first != runner::task_word) runner::launchable_functions = std::move(names);
}

int xrun::main(int argc, const char* const* argv, const std::function<void(const Rank&)>& task,
               const config::Tree& tree) {
  using namespace cli;
  const Words words(argv + std::min(argc, 1), argv + argc);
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
