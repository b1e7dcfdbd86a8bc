#include "runner/library/launch_driver.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>

#include "config/interpolation.hpp"
#include "config/merge.hpp"
#include "launchers/system/process.hpp"
#include "runner/commands/commands.hpp"
#include "runner/library/call.hpp"
#include "runner/library/words.hpp"
#include "runner/script/hydra_script.hpp"
#include "runner/sweep/follow.hpp"
#include "runner/sweep/follower.hpp"
#include "runner/sweep/plan.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::runner {
namespace {

using config::Value;

constexpr int socket_to_caller = 3;

// A message is YAML, and ends with a zero byte. That the other side is gone is no error here.
void send_message(int socket, std::string text) {
  text += '\0';
  for (std::string_view rest = text; !rest.empty();) {
    const ssize_t sent = ::send(socket, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;
    if (sent > 0) rest.remove_prefix(sent);
  }
}

// Null if the other side has gone.
Value receive_message(int socket) {
  std::string text;
  std::array<char, 4096> buffer{};
  while (!text.ends_with('\0')) {
    const ssize_t got = ::recv(socket, buffer.data(), buffer.size(), 0);
    if (got == 0 || (got < 0 && errno != EINTR)) return {};
    if (got > 0) text.append(buffer.data(), got);
  }
  text.pop_back();
  return config::parse_yaml(text, "xrun::launch");
}

Value as_literal(const Value& value) {
  return config::map_interpolations(
      value, [](const Value& text) { return config::escape_interpolations(text.as_string()); });
}

config::Composition composition_of(const Value& request) {
  // The tree gives no config, but may define launchers.
  config::Composer composer({.name = no_config_name, .optional = true});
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

// False if a signal has ended the wait.
bool follow_to_end(Plan& plan) {
  job::Fd lock = plan.create(false);
  Follower follower({plan.dir()});
  follower.submit(std::move(lock), plan.jobs());
  bool is_cancelled = false;
  follower.watch_quietly([&] {
    if (is_cancelled || !caller_has_left()) return;
    is_cancelled = true;
    send_request(plan.dir(), {"cancel", -1});
  });
  return follower.count_outcomes().unfinished == 0;
}

job::SweepDir drive(const Value& request) {
  const config::Composition composition = composition_of(request);
  Plan plan(Task::of_this_program({call_word, request.at("function").text()}), composition, false);
  plan.add(composition, {});
  if (!follow_to_end(plan)) cancel_jobs({plan.dir()}, false);
  return plan.dir();
}

// Where the application has closed a standard stream, its number may by now be anything's.
int inheritable(int fd) { return ::fcntl(fd, F_GETFD) == 0 ? fd : -1; }

job::Path unchanged_executable() {
  job::Path program = launchers::own_executable();
  if (std::error_code gone; !std::filesystem::equivalent(program, "/proc/self/exe", gone)) {
    throw Error(program.string() +
                " has been replaced or removed since it started, so its workers would not run this "
                "code. Start it again.");
  }
  return program;
}

std::string request_for(const std::string& function, const LaunchOptions& options) {
  Value settings(options.settings);
  for (const char* key : {"nodes", "procs_per_node"}) {
    if (settings.child(key) == nullptr) continue;
    throw UsageError(std::string("LaunchOptions::settings holds ") + key +
                     ". Set LaunchOptions::ranks and LaunchOptions::nodes instead.");
  }
  settings.put("nodes", options.nodes);
  settings.put("procs_per_node", options.ranks / options.nodes);
  return exact_yaml(Value(Value::Map{{"function", function},
                                     {"config", Value(options.config)},
                                     {"launcher", options.launcher},
                                     {"settings", settings},
                                     {"root", options.root.string()}}),
                    "the LaunchOptions");
}

}  // namespace

job::SweepDir drive_in_new_process(const std::string& function, const LaunchOptions& options) {
  const std::string request = request_for(function, options);
  auto [own_end, drivers_end] = launchers::make_socket_pair();
  const int socket = own_end.get();
  const pid_t driver =
      launchers::spawn({.argv = {unchanged_executable(), launch_word},
                        .descriptors = {-1, inheritable(1), inheritable(2), drivers_end.get()}});
  drivers_end = job::Fd();
  send_message(socket, request);
  const std::stop_callback cancel(options.stop, [socket] { ::shutdown(socket, SHUT_WR); });
  const Value reply = receive_message(socket);
  // The application may reap all children itself, so the status tells nothing.
  while (::waitpid(driver, nullptr, 0) < 0 && errno == EINTR) {
  }
  if (reply.is_null()) {
    throw Error(
        "the process that was to run the job ended early. Does main() call xrun::init() first, "
        "whatever its command line?");
  }
  if (const Value* refusal = reply.child("refusal")) throw UsageError(refusal->text());
  if (const Value* error = reply.child("error")) throw Error(error->text());
  return {reply.at("sweep").text()};
}

int serve_launch() {
  const Value request = receive_message(socket_to_caller);
  if (request.is_null()) throw UsageError("only xrun::launch starts a program in this way");
  Value reply{Value::Map()};
  try {
    reply.put("sweep", drive(request).path.string());
  } catch (const UsageError& error) {
    reply.put("refusal", error.what());
  } catch (const std::exception& error) {
    reply.put("error", error.what());
  }
  send_message(socket_to_caller, to_yaml(reply));
  return exit_success;
}

}  // namespace xrun::runner
