#include "runner/library/launch_driver.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>

#include "base/process.hpp"
#include "runner/library/call.hpp"
#include "runner/library/words.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::runner {
namespace {

using config::Value;

// If the application has closed a standard stream, another file may have its number by now.
int inheritable(int fd) { return ::fcntl(fd, F_GETFD) == 0 ? fd : -1; }

Path unchanged_executable() {
  Path program = own_executable();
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

// Returns the sweep when the driver has ended, or throws what the driver threw.
job::SweepDir drive_in_new_process(const std::string& function, const LaunchOptions& options) {
  const std::string request = request_for(function, options);
  auto [own_end, drivers_end] = make_socket_pair();
  const int socket = own_end.get();
  const pid_t driver =
      spawn({.argv = {unchanged_executable(), launch_word},
             .descriptors = {-1, inheritable(1), inheritable(2), drivers_end.get()}});
  drivers_end = Fd();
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

}  // namespace

void send_message(int socket, std::string text) {
  text += '\0';
  for (std::string_view rest = text; !rest.empty();) {
    const ssize_t sent = ::send(socket, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;
    if (sent > 0) rest.remove_prefix(sent);
  }
}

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

std::optional<std::vector<std::string>>& launchable_functions() {
  static std::optional<std::vector<std::string>> names;
  return names;
}

void check_function_name(const std::string& name, const std::vector<std::string>& known) {
  if (std::ranges::count(known, name) > 0) return;
  throw UsageError(
      fmt::format("xrun::init() was given no function '{}'.{}", name, did_you_mean(name, known)));
}

}  // namespace xrun::runner

xrun::LaunchResult xrun::launch(const std::string& function, const LaunchOptions& options) {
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
