#include "base/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/mman.h>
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

Fd file_in_memory(std::string_view content) {
  Fd file(::memfd_create("input", MFD_CLOEXEC));
  if (!file) throw_system_error("make a file in memory");
  write_all(file, content, "a command's input");
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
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
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  std::array<char, 65536> buffer{};
  while (!result.timed_out && (open[0].fd >= 0 || open[1].fd >= 0)) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    result.timed_out = left.count() <= 0;
    if (result.timed_out || ::poll(open.data(), 2, static_cast<int>(left.count())) <= 0) continue;
    for (std::size_t i = 0; i < open.size(); ++i) {
      if (open.at(i).revents == 0) continue;
      const ssize_t got = ::read(open.at(i).fd, buffer.data(), buffer.size());
      if (got > 0) texts.at(i)->append(buffer.data(), got);
      if (got == 0) open.at(i).fd = -1;
    }
  }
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
