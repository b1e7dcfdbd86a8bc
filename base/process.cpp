#include "base/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <sstream>

#include "base/text.hpp"

namespace xrun {
namespace {

bool is_executable(const Path& file) {
  std::error_code ignored;
  return ::access(file.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(file, ignored);
}

// Leaves the child to be reaped.
bool has_exited(pid_t child) {
  siginfo_t news{};
  return ::waitid(P_PID, child, &news, WEXITED | WNOHANG | WNOWAIT) != 0 || news.si_pid != 0;
}

}  // namespace

Environment current_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const auto equals = text.find('=');
    if (equals == std::string_view::npos) continue;
    environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return environment;
}

ExitStatus ExitStatus::from_wait_status(int status) {
  if (WIFSIGNALED(status)) return {.signal = WTERMSIG(status)};
  return {.code = WEXITSTATUS(status)};
}

std::string ExitStatus::text() const {
  if (signal) return "was killed by " + signal_name(*signal);
  return fmt::format("exited with status {}", code.value_or(0));
}

ExitStatus wait_for(pid_t child) {
  int status = 0;
  while (::waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) throw_system_error("wait for a child process");
  }
  return ExitStatus::from_wait_status(status);
}

std::string signal_name(int signal) {
  static const std::map<int, const char*> names = {
      {SIGHUP, "SIGHUP"},   {SIGINT, "SIGINT"},   {SIGQUIT, "SIGQUIT"}, {SIGILL, "SIGILL"},
      {SIGTRAP, "SIGTRAP"}, {SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},
      {SIGKILL, "SIGKILL"}, {SIGUSR1, "SIGUSR1"}, {SIGSEGV, "SIGSEGV"}, {SIGUSR2, "SIGUSR2"},
      {SIGPIPE, "SIGPIPE"}, {SIGALRM, "SIGALRM"}, {SIGTERM, "SIGTERM"}, {SIGXCPU, "SIGXCPU"},
      {SIGXFSZ, "SIGXFSZ"}};
  const auto found = names.find(signal);
  return found == names.end() ? fmt::format("signal {}", signal) : found->second;
}

CommandResult run_command(ProcessOptions options, Seconds timeout, std::string_view input) {
  const Fd standard_input = file_in_memory(input);
  std::array pipes{make_pipe(), make_pipe()};
  options.descriptors = {standard_input.get(), pipes[0].write.get(), pipes[1].write.get()};
  const pid_t child = spawn(options);

  CommandResult result;
  const std::array texts{&result.output, &result.errors};
  std::array<pollfd, 2> open{};
  for (std::size_t i = 0; i < open.size(); ++i) {
    pipes.at(i).write = Fd();
    open.at(i) = {pipes.at(i).read.get(), POLLIN, 0};
  }
  const auto start = std::chrono::steady_clock::now();
  std::array<char, 65536> buffer{};
  // Returns whether there was anything to read within that time.
  const auto read_some = [&](Seconds wait) {
    const int milliseconds = static_cast<int>(wait.count() * 1000);
    if (::poll(open.data(), open.size(), milliseconds) <= 0) return false;
    for (std::size_t i = 0; i < open.size(); ++i) {
      if (open.at(i).revents == 0) continue;
      const ssize_t got = ::read(open.at(i).fd, buffer.data(), buffer.size());
      if (got > 0) texts.at(i)->append(buffer.data(), got);
      if (got == 0) open.at(i).fd = -1;
    }
    return true;
  };
  // The pipes do not tell when the command has ended, since a daemon that it leaves keeps them.
  while (!result.timed_out && !has_exited(child)) {
    const Seconds waited = std::chrono::steady_clock::now() - start;
    result.timed_out = waited > timeout;
    read_some(open[0].fd < 0 && open[1].fd < 0 ? Seconds(0.001) : Seconds(0.05));
  }
  // This takes no more than a pipe can hold, since that daemon may go on writing.
  for (int reads_left = 16; reads_left > 0 && read_some(Seconds(0));) --reads_left;
  if (result.timed_out) ::kill(-child, SIGKILL);
  result.status = wait_for(child);
  return result;
}

std::optional<Path> find_program(const std::string& name, const std::string& path,
                                 const Path& directory) {
  const bool is_path = name.find('/') != std::string::npos;
  std::istringstream folders(is_path ? ":" : path);
  for (std::string folder; std::getline(folders, folder, ':');) {
    const Path file = directory / folder / name;
    if (is_executable(file)) return std::filesystem::absolute(file);
  }
  return std::nullopt;
}

Path own_executable() {
  // The kernel marks a file that was replaced since the start, as a rebuild does.
  constexpr std::string_view mark = " (deleted)";
  std::string path = std::filesystem::read_symlink("/proc/self/exe");
  if (path.ends_with(mark)) path.resize(path.size() - mark.size());
  return path;
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_system_error("make a pipe");
  return {Fd(ends[0]), Fd(ends[1])};
}

std::pair<Fd, Fd> make_socket_pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw_system_error("make a socket pair");
  }
  return {Fd(ends[0]), Fd(ends[1])};
}

std::vector<std::string> own_command_line() {
  auto words = split(read_file("/proc/self/cmdline").value_or(""), '\0');
  if (words.size() > 1) words.pop_back();
  return words;
}

}  // namespace xrun
