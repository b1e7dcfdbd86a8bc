#include "xrun/launch.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "runner/library/call.hpp"
#include "runner/library/launch_driver.hpp"

namespace xrun {

std::optional<std::vector<std::string>>& runner::launchable_functions() {
  static std::optional<std::vector<std::string>> names;
  return names;
}

void runner::check_function_name(const std::string& name, const std::vector<std::string>& known) {
  if (std::ranges::count(known, name) > 0) return;
  throw UsageError(
      fmt::format("xrun::init() was given no function '{}'.{}", name, did_you_mean(name, known)));
}

LaunchResult launch(const std::string& function, const LaunchOptions& options) {
  if (!runner::launchable_functions()) {
    throw UsageError(
        "xrun::launch() needs a call of xrun::init() at the start of main(), and a worker can "
        "never launch.");
  }
  runner::check_function_name(function, *runner::launchable_functions());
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
