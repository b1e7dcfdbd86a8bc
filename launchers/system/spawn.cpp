#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <boost/asio/io_context.hpp>
#include <boost/process/v2/posix/vfork_launcher.hpp>
#include <boost/process/v2/process.hpp>
#include <csignal>

#include "config/error.hpp"
#include "launchers/system/process.hpp"

namespace xrun::launchers {
namespace {

namespace process = boost::process::v2;

// A Boost.Process initializer. on_exec_setup runs between vfork and exec, so it only makes system
// calls. vfork keeps the cost of a start independent of the parent's size.
class ChildSetup {
 public:
  explicit ChildSetup(const ProcessOptions& options) : options_(options) {
    for (const auto& [name, value] : options.environment) {
      variables_.push_back(fmt::format("{}={}", name, value));
    }
    for (const std::string& variable : variables_) pointers_.push_back(variable.c_str());
    pointers_.push_back(nullptr);
    // Copies above the range of targets, so that placing one cannot overwrite another.
    const int targets = static_cast<int>(options.descriptors.size());
    const job::Fd null = job::open_file("/dev/null", O_RDWR);
    for (const int fd : options.descriptors) {
      sources_.emplace_back(::fcntl(fd < 0 ? null.get() : fd, F_DUPFD_CLOEXEC, targets));
      if (!sources_.back()) job::throw_system_error("pass a descriptor to " + options.argv.front());
    }
  }

  template <typename Launcher, typename... Ignored>
  process::error_code on_setup(Launcher& launcher, Ignored&&... /*unused*/) {
    launcher.env = pointers_.data();
    for (int fd = 3; std::cmp_less(fd, sources_.size()); ++fd) launcher.fd_whitelist.push_back(fd);
    return {};
  }

  template <typename... Ignored>
  process::error_code on_exec_setup(Ignored&&... /*unused*/) const {
    for (int signal = 1; signal <= SIGSYS; ++signal) std::signal(signal, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    bool ready = ::sigprocmask(SIG_SETMASK, &none, nullptr) == 0 && ::setsid() > 0;
    if (options_.dies_with_parent) ready = ready && ::prctl(PR_SET_PDEATHSIG, SIGKILL) == 0;
    if (!options_.directory.empty()) ready = ready && ::chdir(options_.directory.c_str()) == 0;
    for (int target = 0; const job::Fd& source : sources_) {
      ready = ready && ::dup2(source.get(), target++) >= 0;
    }
    return {ready ? 0 : errno, boost::system::system_category()};
  }

 private:
  const ProcessOptions& options_;
  std::vector<std::string> variables_;
  std::vector<const char*> pointers_;
  std::vector<job::Fd> sources_;
};

}  // namespace

pid_t spawn(const ProcessOptions& options) {
  const std::string& name = options.argv.at(0);
  if (!options.directory.empty() && ::access(options.directory.c_str(), X_OK) != 0) {
    job::throw_system_error(fmt::format("start '{}' in {}", name, options.directory.string()));
  }
  const auto path = options.environment.find("PATH");
  const auto program = find_program(
      name, path == options.environment.end() ? "/usr/bin:/bin" : path->second, options.directory);
  if (!program && name.find('/') == std::string::npos) {
    throw Error(fmt::format("cannot start '{}': it is not on PATH", name));
  }
  // Boost.Process wants a context to wait in. Children are reaped by their owners instead.
  static boost::asio::io_context unused{1};
  process::error_code error;
  auto child = process::posix::vfork_launcher()(
      unused.get_executor(), error, process::filesystem::path(program.value_or(name).string()),
      std::vector(options.argv.begin() + 1, options.argv.end()), ChildSetup(options));
  if (error) throw Error(fmt::format("cannot start '{}': {}", name, error.message()));
  const pid_t pid = child.id();
  child.detach();
  return pid;
}

}  // namespace xrun::launchers
