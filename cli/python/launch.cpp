// The driver of one call of Python's xrun.launch().

#include "runner/library/launch.hpp"

#include <fmt/format.h>

#include "cli/follow.hpp"
#include "cli/python/requests.hpp"
#include "cli/views/log_follower.hpp"
#include "config/interpolation.hpp"
#include "job/json.hpp"
#include "runner/library/request.hpp"
#include "runner/sweep/plan.hpp"

namespace xrun::cli {
namespace {

constexpr const char* call_file = "call";

bool nodes_share_files(const config::Composition& composition) {
  EventLoop idle;
  runner::LauncherSet launchers({idle, {}, nullptr, tell});
  return launchers[composition.xrun.at("launcher.name").text()].shares_files();
}

runner::Task task_of_ranks(const config::Value& request, bool shares_files) {
  const std::string chosen = request.at("python").text();
  const std::string usual = shares_files ? request.at("own_python").text() : "python3";
  runner::Task task{runner::command_program(),
                    {config::escape_interpolations(chosen.empty() ? usual : chosen)}};
  for (const config::Value& word : request.at("arguments").as_list())
    task.command.push_back(config::escape_interpolations(word.text()));
  return task;
}

std::string describe_end(const job::SweepDir& sweep) {
  job::SweepState state(sweep, 1);
  state.refresh();
  const job::History history = job::read_history(sweep.readable(0));
  const job::Outcome outcome = job::current_state(state[0], history);
  return job::to_line(
      {{"id", job::read_spec(sweep.spec(0)).id},
       {"sweep", sweep.path.string()},
       {"status", outcome.status},
       {"failure", outcome.failure},
       {"ranks",
        history.attempts.empty() ? job::Json::array() : job::Json(history.attempts.back().ranks)}});
}

}  // namespace

void answer_launch(const config::Value& request, int socket) {
  config::Composition composition = runner::composition_of_launch(request);
  const bool shares_files = nodes_share_files(composition);
  // The function and its arguments may hold secrets. A small call travels as one, under every
  // launcher, and a large one in a file that only its owner can read.
  const std::string call = request.at("call").text();
  const std::string large_call = request.at("large_call").text();
  if (!large_call.empty() && !shares_files) {
    throw UsageError(
        "the function and its arguments take more than 90 KiB when compressed, and this launcher's "
        "nodes do not see your files. Have the function load its data itself.");
  }
  runner::Plan plan(task_of_ranks(request, shares_files), composition, false);
  const job::SweepDir& sweep = plan.dir();
  if (large_call.empty()) {
    composition.xrun.set("launcher.env.XRUN_CALL_SECRET", call);
  } else {
    composition.xrun.set("launcher.env.XRUN_CALL_FILE",
                         config::escape_interpolations((sweep.path / call_file).string()));
  }
  plan.add(composition, {});
  if (runner::caller_has_left(socket)) return;
  Fd lock = plan.create(false);
  if (!large_call.empty()) std::filesystem::copy_file(large_call, sweep.path / call_file);

  LogFollower output;
  run_quietly(sweep, std::move(lock), plan.jobs(), [&] {
    output.copy_without_waiting(sweep.readable(0).log(0));
    return runner::caller_has_left(socket);
  });
  output.copy_rest(sweep.readable(0).log(0));
  runner::send_message(socket, describe_end(sweep));
}

}  // namespace xrun::cli
