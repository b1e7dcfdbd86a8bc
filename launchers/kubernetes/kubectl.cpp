#include "launchers/kubernetes/kubectl.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>

#include "base/network.hpp"
#include "base/text.hpp"
#include "launchers/kubernetes/documents.hpp"

namespace xrun::launchers::kubernetes {
namespace {

[[noreturn]] void throw_timeout(Seconds waited) {
  throw Unreachable("kubectl got no answer within " + format_duration(waited));
}

// kubectl tells its failures apart only in words.
[[noreturn]] void throw_failure(const ExitStatus& status, std::string_view errors) {
  std::vector<std::string> lines = split(errors, '\n');
  std::erase_if(lines, [](const std::string& line) {
    const bool is_own_log = line.size() > 5 && parse_index(line.substr(1, 4));  // "E1225 "
    return line.empty() || is_own_log;
  });
  const std::string message =
      lines.empty() ? "kubectl " + status.text() : "kubectl: " + join(lines, "\n");
  constexpr std::array passing{"Unable to connect",
                               "was refused",
                               "connection refused",
                               "connection reset",
                               "unexpected EOF",
                               "connection lost",
                               "must be logged in",
                               "deadline exceeded",
                               "(ServiceUnavailable)",
                               "(Timeout)",
                               "(ServerTimeout)",
                               "(TooManyRequests)",
                               "failed to download openapi"};
  const auto is_said = [&](const char* words) { return contains(message, words); };
  if (status.signal || std::ranges::any_of(passing, is_said)) throw Unreachable(message);
  throw Error(message);
}

}  // namespace

Kubectl Kubectl::pinned() const {
  try {
    return pinned_by(run({"config", "view", "--minify", "--output=json"}));
  } catch (const Error& error) {
    if (!find_program("kubectl")) throw;
    throw Error(fmt::format(
        "{}. Name a context in launcher.context; 'kubectl config get-contexts' lists them.",
        error.what()));
  }
}

Kubectl Kubectl::pinned_by(const std::string& config_view) const {
  const Json settings = Json::parse(config_view, nullptr, false);
  Kubectl whole{text_at(settings, "/contexts/0/name"), name_space};
  if (name_space.empty()) whole.name_space = text_at(settings, "/contexts/0/context/namespace");
  if (whole.name_space.empty()) whole.name_space = "default";
  return whole;
}

Words Kubectl::command(const Words& arguments) const {
  if (!find_program("kubectl")) {
    throw Error("xrun reaches Kubernetes through kubectl, which is not on PATH. Install it.");
  }
  Words words{"kubectl"};
  if (!context.empty()) words.push_back("--context=" + context);
  if (!name_space.empty()) words.push_back("--namespace=" + name_space);
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

Words Kubectl::can_i(Words permission) const {
  permission.insert(permission.begin(), {"auth", "can-i"});
  return command(permission);
}

std::string Kubectl::run(const Words& arguments, std::string_view input, Seconds timeout) const {
  CommandResult result = run_command({.argv = command(arguments)}, timeout, input);
  if (result.timed_out) throw_timeout(timeout);
  if (!result.status.succeeded()) throw_failure(result.status, result.errors);
  return std::move(result.output);
}

KubectlStream::KubectlStream(const Kubectl& kubectl, const Words& arguments)
    : errors_(::memfd_create("errors", MFD_CLOEXEC)) {
  if (!errors_) throw_system_error("make a file in memory");
  Pipe pipe = make_pipe();
  child_ = spawn({.argv = kubectl.command(arguments),
                  .descriptors = {-1, pipe.write.get(), errors_.get()},
                  .dies_with_parent = true});
  output_ = std::move(pipe.read);
}

KubectlStream::~KubectlStream() {
  if (child_ == 0) return;
  ::kill(-child_, SIGKILL);
  ::waitpid(child_, nullptr, 0);
}

std::string KubectlStream::read(Seconds timeout) {
  if (child_ == 0) return "";
  if (!wait_until_ready(output_, POLLIN, timeout)) throw_timeout(timeout);

  std::string bytes(65536, '\0');
  const ssize_t got = ::read(output_.get(), bytes.data(), bytes.size());
  if (got < 0) throw_system_error("read from kubectl");
  bytes.resize(got);
  if (got > 0) return bytes;
  const ExitStatus status = wait_for(std::exchange(child_, 0));
  if (status.succeeded()) return "";
  throw_failure(status, read_file(fmt::format("/proc/self/fd/{}", errors_.get())).value_or(""));
}

}  // namespace xrun::launchers::kubernetes
