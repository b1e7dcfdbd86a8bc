#include "xrun/launch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "runner/command_line.hpp"
#include "runner/library/call.hpp"
#include "runner/library/launch_driver.hpp"
#include "runner/library/words.hpp"

namespace xrun {
namespace {

using Words = std::vector<std::string>;

// Set by init(), and only in a process that xrun did not start.
std::optional<Words>& launchable_functions() {
  static std::optional<Words> names;
  return names;
}

// Whether these are the arguments of a supervisor, a worker, or a helper of one launcher.
bool is_for_xrun_itself(const Words& words) {
  static const std::map<std::string, Words> telling_words = {
      {"node", {"--spec"}},
      {"worker", {"--spec"}},
      {"slurm-job", {"--sweep"}},
      {"slurm-node", {"--spec"}},
      {runner::background_word, {"--root"}},
      {"pod", {"node", "kill", "replay", "pack", "idle", "install"}}};
  const auto found = words.empty() ? telling_words.end() : telling_words.find(words[0]);
  return found != telling_words.end() && std::ranges::any_of(words, [&](const std::string& word) {
           return std::ranges::count(found->second, word.substr(0, word.find('='))) > 0;
         });
}

void check_name(const std::string& function, const Words& known) {
  if (std::ranges::count(known, function) > 0) return;
  throw UsageError(fmt::format("xrun::init() was given no function '{}'.{}", function,
                               did_you_mean(function, known)));
}

}  // namespace

void init(const std::map<std::string, Function>& functions) {
  using namespace runner;
  Words names;
  for (const auto& [name, function] : functions) names.push_back(name);
  Words words = own_command_line();
  words.erase(words.begin());
  const std::string first = words.empty() ? "" : words.front();

  if (is_for_xrun_itself(words)) std::exit(run_command_line(words));
  if (first == launch_word) std::exit(reporting_errors(serve_launch));
  if (first == call_word && words.size() == 2) {
    std::exit(reporting_errors([&] {
      check_name(words[1], names);
      return call_function(functions.at(words[1]));
    }));
  }
  if (first != task_word) launchable_functions() = std::move(names);
}

LaunchResult launch(const std::string& function, const LaunchOptions& options) {
  if (!launchable_functions()) {
    throw UsageError(
        "xrun::launch() needs a call of xrun::init() at the start of main(), and a worker can "
        "never launch.");
  }
  check_name(function, *launchable_functions());
  if (options.nodes < 1 || options.ranks < 1 || options.ranks % options.nodes != 0) {
    throw UsageError(fmt::format(
        "cannot share {} rank(s) among {} node(s). Each node needs as many, and at least one.",
        options.ranks, options.nodes));
  }
  if (options.stop.stop_requested()) {
    const std::string reason = "cancelled before it started";
    return {"", "", job::Status::cancelled, reason,
            std::vector(options.ranks, RankResult{.error = reason})};
  }
  return runner::collect_results(runner::drive_in_new_process(function, options));
}

}  // namespace xrun
