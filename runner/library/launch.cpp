#include "runner/library/launch.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>

#include "base/exit_codes.hpp"
#include "base/process.hpp"
#include "job/json.hpp"
#include "job/sweep.hpp"
#include "node/rank_files.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::runner {
namespace {

using config::Value;

// Returns YAML that reads back as `value`, or throws a UsageError that starts with `what`.
std::string exact_yaml(const config::Value& value, std::string_view what) {
  std::string trouble = "a map's keys must be scalars that differ";
  try {
    std::string text = to_yaml(value);
    if (config::parse_yaml(text, "as YAML") == value) return text;
  } catch (const UsageError& error) {
    trouble += fmt::format(" ({})", error.what());
  }
  throw UsageError(fmt::format("{} cannot be sent: {}", what, trouble));
}

void write_report(const job::Json& fields) {
  const std::string text = job::to_line(fields);
  if (text.size() > node::longest_report) {
    throw Error(fmt::format(
        "the result takes {} bytes, and at most {} can be sent. Write it to Rank::output_dir.",
        text.size(), node::longest_report));
  }
  write_atomically(environment_variable("XRUN_REPORT"), text);
}

int report_exception(const std::string& text) {
  constexpr std::size_t longest_text = 8192;
  fmt::print(stderr, "{}\n", text);
  write_report({{"error", text.substr(0, longest_text)}});
  return exit_failure;
}

RankResult result_of(const job::RankRecord& rank, const job::Failure& cause) {
  const job::Json report = job::Json::parse(rank.report, nullptr, false);
  RankResult result{.host = rank.host};
  if (report.contains("result")) {
    result.value = config::parse_yaml(report["result"].get<std::string>(),
                                      fmt::format("the result of rank {}", rank.rank));
  } else if (report.contains("error")) {
    result.error = report["error"];
  } else if (cause.rank == rank.rank) {
    result.error = cause.reason;
  } else if (rank.exit_code == 0) {
    result.error = "it exited before the function returned";
  } else {
    result.error = "stopped with the job: " + cause.reason;
  }
  return result;
}

// Reads the ranks' results for the caller, once the sweep's one job has ended.
LaunchResult collect_results(const job::SweepDir& sweep) {
  const job::JobSpec spec = job::read_spec(sweep.spec(0));
  job::SweepState state(sweep, 1);
  state.refresh();
  const job::History history = job::read_history(sweep.readable(0));
  const job::Outcome outcome = job::current_state(state[0], history);
  if (!job::has_ended(outcome.status)) {
    throw Error(fmt::format("the process that followed run {0} was stopped. See 'xrun wait {0}'.",
                            spec.id));
  }
  const job::Failure cause = outcome.failure.value_or(job::Failure());
  LaunchResult result{spec.id, sweep.readable(0).path, outcome.status, cause.reason};
  if (history.attempts.empty()) {
    result.ranks.resize(spec.resources.world_size(), {.error = cause.reason});
    return result;
  }
  for (const job::RankRecord& rank : history.attempts.back().ranks) {
    const std::string& error = result.ranks.emplace_back(result_of(rank, cause)).error;
    if (cause.rank == rank.rank && error != cause.reason && !error.empty())
      result.error += ": " + error;
    if (result.succeeded() && !result.ranks.back().value) {
      result.status = job::Status::failed;
      result.error = fmt::format("rank {}: {}", rank.rank, error);
    }
  }
  return result;
}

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

int call_function(const Function& function) {
  const Rank rank = Rank::current();
  try {
    write_report({{"result", exact_yaml(function(rank), "the result")}});
    return exit_success;
  } catch (const std::exception& error) {
    return report_exception(error.what());
  } catch (...) {
    return report_exception("an exception that is no std::exception");
  }
}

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

void check_function_name(const std::string& name, const std::vector<std::string>& known) {
  if (std::ranges::count(known, name) > 0) return;
  throw UsageError(
      fmt::format("xrun::init() was given no function '{}'.{}", name, did_you_mean(name, known)));
}

}  // namespace xrun::runner

xrun::LaunchResult xrun::launch(const std::string& function, const LaunchOptions& options) {
  if (!runner::launchable_functions) {
    throw UsageError(
        "xrun::launch() needs a call of xrun::init() at the start of main(), and a worker can "
        "never launch.");
  }
  runner::check_function_name(function, *runner::launchable_functions);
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
