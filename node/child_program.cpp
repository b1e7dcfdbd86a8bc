#include "node/child_program.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <csignal>

#include "base/host.hpp"

namespace xrun::node {
namespace {

bool is_python(pid_t pid) {
  std::error_code gone;
  const auto program = std::filesystem::read_symlink(fmt::format("/proc/{}/exe", pid), gone);
  return program.filename().string().starts_with("python");
}

// Gets the stacks of a hung program into its log if it can, and returns whether that ends the
// program. Python prints its own stacks and dies. Other programs need gdb.
bool dump_stacks(pid_t program) {
  // Parents come first, so this finds the script and not one of its data loaders.
  for (const pid_t pid : descendants()) {
    if (!is_python(pid)) continue;
    const rlimit no_core_file{0, 0};
    ::prlimit(pid, RLIMIT_CORE, &no_core_file, nullptr);
    ::kill(pid, SIGABRT);  // PYTHONFAULTHANDLER is set
    ::kill(pid, SIGCONT);
    return pid == program;
  }
  if (find_program("gdb")) {
    const CommandResult gdb =
        run_command({.argv = {"gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-p",
                              std::to_string(program), "-ex", "thread apply all backtrace 20"}},
                    Seconds(10));
    std::fputs(gdb.output.c_str(), stderr);
  }
  return false;
}

}  // namespace

void ChildProgram::start(const ProcessOptions& options) {
  pid_ = reaper_.spawn(options, [this](ExitStatus status) { end(status); });
  handlers_.on_running(pid_);
}

void ChildProgram::adopt(pid_t child) {
  handlers_.on_running(pid_ = child);
  reaper_.adopt(child, [this](ExitStatus status) { end(status); });
}

void ChildProgram::stop(message::Stop::How how) {
  using How = message::Stop::How;
  if (how == How::at_once) reaper_.kill_all_after(Seconds(0));
  if (pid_ == 0 || std::exchange(is_stopping_, true)) return;
  if (how != How::with_stacks || !dump_stacks(pid_)) {
    signalled_group_ = pid_;
    ::kill(-pid_, SIGTERM);
    ::kill(-pid_, SIGCONT);
  }
  reaper_.kill_all_after(grace_);
}

void ChildProgram::end(ExitStatus status) {
  pid_ = 0;
  handlers_.on_exit(status);
  reaper_.end_all(grace_, handlers_.on_gone, signalled_group_);
}

void leave_signals_to_supervisor() {
  for (const int signal : {SIGINT, SIGHUP, SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ})
    std::signal(signal, SIG_IGN);
}

}  // namespace xrun::node
