#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/process.hpp"
#include "xrun/error.hpp"

// posix_spawn cannot tie a child's life to its parent's, nor, in glibc 2.28, change directory or
// close what the child should not inherit.
namespace xrun {
namespace {

std::vector<char*> as_c_array(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

void close_descriptors_from(int first) {
  constexpr long close_range = 436;  // on every architecture, since Linux 5.9
  if (::syscall(close_range, first, ~0U, 0) == 0) return;
  const long limit = std::min(::sysconf(_SC_OPEN_MAX), 1L << 16);
  for (int fd = first; fd < limit; ++fd) ::close(fd);
}

// All that a child needs, made beforehand: until exec it shares the parent's memory, and may only
// make system calls.
class Child {
 public:
  Child(const ProcessOptions& options, const Path& program)
      : options_(options), words_(options.argv) {
    words_.front() = program;
    for (const auto& [name, value] : options.environment) {
      variables_.push_back(fmt::format("{}={}", name, value));
    }
    argv_ = as_c_array(words_);
    envp_ = as_c_array(variables_);
    // Copies above the range of targets, so that placing one cannot overwrite another.
    const Fd null = open_file("/dev/null", O_RDWR);
    for (const int fd : options.descriptors) {
      sources_.emplace_back(::fcntl(fd < 0 ? null.get() : fd, F_DUPFD_CLOEXEC, targets()));
      if (!sources_.back()) throw_system_error("pass a descriptor to " + options.argv.front());
    }
  }

  // vfork keeps the cost independent of the parent's size. Signals are blocked meanwhile, so that
  // none of the parent's handlers runs in the child.
  pid_t start() {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &before);
    const pid_t pid = ::vfork();  // NOLINT(bugprone-unsafe-functions)
    if (pid == 0) become_program();
    if (pid < 0) error_ = errno;
    ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (error_ == 0) return pid;
    if (pid > 0) wait_for(pid);
    errno = error_;
    throw_system_error("start '" + options_.argv.front() + "'");
  }

 private:
  int targets() const { return static_cast<int>(options_.descriptors.size()); }

  [[noreturn]] void become_program() {
    for (int signal = 1; signal < NSIG; ++signal) std::signal(signal, SIG_DFL);
    bool ready = ::setsid() > 0;
    if (options_.dies_with_parent) ready = ready && ::prctl(PR_SET_PDEATHSIG, SIGKILL) == 0;
    if (!options_.directory.empty()) ready = ready && ::chdir(options_.directory.c_str()) == 0;
    for (int target = 0; const Fd& source : sources_) {
      ready = ready && ::dup2(source.get(), target++) >= 0;
    }
    if (ready) {
      close_descriptors_from(std::max(targets(), 3));
      sigset_t none;
      sigemptyset(&none);
      ::sigprocmask(SIG_SETMASK, &none, nullptr);
      ::execve(argv_.front(), argv_.data(), envp_.data());
    }
    error_ = errno;
    ::_exit(127);
  }

  const ProcessOptions& options_;
  std::vector<std::string> words_;
  std::vector<std::string> variables_;
  std::vector<char*> argv_;
  std::vector<char*> envp_;
  std::vector<Fd> sources_;
  volatile int error_ = 0;  // the child sets it
};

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
  return Child(options, program.value_or(name)).start();
}

}  // namespace xrun
