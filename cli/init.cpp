#include <algorithm>
#include <cstdlib>

#include "base/process.hpp"
#include "cli/command_line.hpp"
#include "runner/library/launch.hpp"
#include "xrun/launch.hpp"
#include "xrun/launchers/registry.hpp"

namespace xrun {
namespace {

using Words = std::vector<std::string>;

// Whether these are the arguments of a supervisor, a worker, or a helper of one launcher.
bool is_for_xrun_itself(const Words& words) {
  std::vector<launchers::HelperCommand> own = launchers::helper_commands();
  own.push_back({"node", {"--spec"}});
  own.push_back({"worker", {"--spec"}});
  own.push_back({runner::background_word, {"--root"}});
  return std::ranges::any_of(own, [&](const auto& command) { return command.matches(words); });
}

}  // namespace

void init(const std::map<std::string, Function>& functions) {
  using namespace runner;
  Words names;
  for (const auto& [name, function] : functions) names.push_back(name);
  Words words = own_command_line();
  words.erase(words.begin());
  const std::string first = words.empty() ? "" : words.front();

  if (is_for_xrun_itself(words)) std::exit(cli::run_command_line(words));
  if (first == runner::launch_word) std::exit(cli::reporting_errors(cli::serve_launch));
  if (first == runner::call_word && words.size() == 2) {
    std::exit(cli::reporting_errors([&] {
      check_function_name(words[1], names);
      return runner::call_function(functions.at(words[1]));
    }));
  }
  if (first != runner::task_word) launchable_functions() = std::move(names);
}

}  // namespace xrun
