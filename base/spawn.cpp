#define BOOST_PROCESS_USE_STD_FS

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/process/v2/environment.hpp>
#include <boost/process/v2/posix/vfork_launcher.hpp>
#include <csignal>
#include <span>

#include "base/exit_codes.hpp"
#include "base/process.hpp"
#include "xrun/error.hpp"

namespace {

namespace process = boost::process::v2;

struct Detached : boost::asio::io_context::executor_type {};

}  // namespace

// The caller or a Reaper waits for each child, so this process object holds nothing. Boost's own
// would replace the program's SIGCHLD handler, or need pidfd_open, which many clusters lack.
template <>
struct process::basic_process<Detached> {
  explicit basic_process(const Detached& /*executor*/, pid_t /*child*/ = -1) {}
};

namespace xrun {
namespace {

// Boost.Process calls this in the child, before exec. The child still shares the parent's memory
// there, so it only makes system calls.
struct ChildSetup {
  const ProcessOptions& options;
  std::span<const Fd> descriptors;

  boost::system::error_code on_exec_setup(auto& /*launcher*/, const Path& /*program*/,
                                          const char* const* /*argv*/) const {
    for (int signal = 1; signal < NSIG; ++signal) std::signal(signal, SIG_DFL);
    bool ready = ::setsid() > 0;
    if (options.dies_with_parent) ready = ready && ::prctl(PR_SET_PDEATHSIG, SIGKILL) == 0;
    if (!options.directory.empty()) ready = ready && ::chdir(options.directory.c_str()) == 0;
    for (int target = 0; const Fd& source : descriptors) {
      ready = ready && ::dup2(source.get(), target++) >= 0;
    }
    sigset_t none;
    sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    return {ready ? 0 : errno, boost::system::system_category()};
  }
};

// Overwrites this process's arguments, as far as their room allows.
void show_as(const std::vector<std::string>& words) {
  const std::size_t room = read_file("/proc/self/cmdline").value_or("").size();
  std::string title;
  for (const std::string& word : words) title += word + '\0';
  title.resize(room);
  if (room > 0) title.copy(program_invocation_name, room - 1);
}

void close_descriptors_from(int first) {
  std::vector<int> open;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd"))
    open.push_back(std::stoi(entry.path().filename()));
  for (const int fd : open) {
    if (fd >= first) ::close(fd);
  }
}

// In a forked child, this runs a function in place of the exec.
struct RunInstead {
  const ProcessOptions& options;
  const std::function<int()>& body;

  boost::system::error_code on_exec_setup(auto& /*launcher*/, const Path& /*program*/,
                                          const char* const* /*argv*/) const {
    // Asio keeps one record of signal handlers for a process, and this one is the parent's.
    boost::asio::detail::signal_state& signals = *boost::asio::detail::get_signal_state();
    signals.service_list_ = nullptr;
    std::ranges::fill(signals.registration_count_, 0);
    try {
      close_descriptors_from(static_cast<int>(options.descriptors.size()));
      show_as(options.argv);
      ::_exit(body());
    } catch (const std::exception& failure) {
      fmt::print(stderr, "xrun: error: {}\n", failure.what());
      ::_exit(exit_failure);
    }
  }
};

template <class Launcher, class... Steps>
pid_t start(const ProcessOptions& options, const Path& program, const Steps&... more_steps) {
  Launcher launcher;
  // The copies lie above all targets, so that placing one cannot overwrite another.
  const int targets = static_cast<int>(options.descriptors.size());
  const Fd null = open_file("/dev/null", O_RDWR);
  std::vector<Fd> copies;
  for (const int fd : options.descriptors) {
    launcher.fd_whitelist.push_back(static_cast<int>(copies.size()));
    copies.emplace_back(::fcntl(fd < 0 ? null.get() : fd, F_DUPFD_CLOEXEC, targets));
    if (!copies.back()) throw_system_error("pass a descriptor to " + options.argv.front());
  }
  const Fd hidden(::fcntl(options.hidden_descriptor, F_DUPFD, std::max(targets, 10)));
  if (hidden) launcher.fd_whitelist.push_back(hidden.get());
  std::vector<std::string> variables;
  for (const auto& [name, value] : options.environment) {
    variables.push_back(fmt::format("{}={}", name, value));
  }
  process::process_environment environment(variables);
  boost::asio::io_context context;

  // Signals are blocked meanwhile, so that none of the parent's handlers runs in the child.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  boost::system::error_code error;
  launcher(Detached{context.get_executor()}, error, program, std::span(options.argv).subspan(1),
           environment, ChildSetup{options, copies}, more_steps...);
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  // Boost.Process lists that folder, to close what the child should not inherit.
  if (error && ::access("/dev/fd", R_OK) != 0) {
    throw Error("cannot use /dev/fd, which starting a program needs. Link it to /proc/self/fd.");
  }
  if (error) throw Error(fmt::format("cannot start '{}': {}", options.argv[0], error.message()));
  return launcher.pid;
}

}  // namespace

pid_t spawn(const ProcessOptions& options) {
  const std::string& name = options.argv.at(0);
  if (!options.directory.empty() && ::access(options.directory.c_str(), X_OK) != 0) {
    throw_system_error(fmt::format("start '{}' in {}", name, options.directory.string()));
  }
  const auto path = options.environment.find("PATH");
  const auto program = find_program(
      name, path == options.environment.end() ? "/usr/bin:/bin" : path->second, options.directory);
  if (!program && name.find('/') == std::string::npos) {
    throw Error(fmt::format("cannot start '{}': it is not on PATH", name));
  }
  // vfork keeps the cost of a start independent of the parent's size.
  return start<process::posix::vfork_launcher>(options, program.value_or(name));
}

pid_t spawn_copy(const ProcessOptions& options, const std::function<int()>& body) {
  return start<process::posix::default_launcher>(options, options.argv.at(0),
                                                 RunInstead{options, body});
}

}  // namespace xrun
