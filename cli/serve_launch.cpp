#include <poll.h>

#include "base/exit_codes.hpp"
#include "cli/command_line.hpp"
#include "cli/follow.hpp"
#include "cli/follower.hpp"
#include "config/interpolation.hpp"
#include "config/merge.hpp"
#include "runner/library/launch.hpp"
#include "runner/programs/hydra_script.hpp"
#include "runner/sweep/plan.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::cli {
namespace {

using config::Value;

constexpr int socket_to_caller = 3;

Value as_literal(const Value& value) {
  return config::map_interpolations(
      value, [](const Value& text) { return config::escape_interpolations(text.as_string()); });
}

config::Composition composition_of(const Value& request) {
  // The tree gives no config, but may define launchers.
  config::Composer composer({.name = runner::no_config_name, .optional = true});
  config::Composition composition =
      composer.compose({"xrun/launcher=" + config::Element::of(request.at("launcher")).text});
  composition.config = as_literal(request.at("config"));
  for (const auto& [key, value] : request.at("settings").as_map()) {
    const std::string path = "launcher." + key.text();
    value.is_map() ? config::merge_into(composition.xrun, value, path)
                   : composition.xrun.set(path, value);
  }
  if (request.at("root") != Value("")) composition.xrun.set("root", as_literal(request.at("root")));
  return composition;
}

bool caller_has_left() {
  pollfd socket{socket_to_caller, POLLIN, 0};
  return ::poll(&socket, 1, 0) > 0;
}

// Returns false if a signal has ended the wait.
bool follow_to_end(runner::Plan& plan) {
  Fd lock = plan.create(false);
  Follower follower({plan.dir()});
  follower.submit(std::move(lock), plan.jobs());
  bool is_cancelled = false;
  follower.follow_quietly([&] {
    if (is_cancelled || !caller_has_left()) return;
    is_cancelled = true;
    runner::send_request(plan.dir(), {"cancel", -1});
  });
  return follower.count_outcomes().unfinished == 0;
}

job::SweepDir drive(const Value& request) {
  const config::Composition composition = composition_of(request);
  runner::Plan plan(
      runner::Task::of_this_program({runner::call_word, request.at("function").text()}),
      composition, false);
  plan.add(composition, {});
  if (!follow_to_end(plan)) cancel_jobs({plan.dir()}, false);
  return plan.dir();
}

}  // namespace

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

}  // namespace xrun::cli
