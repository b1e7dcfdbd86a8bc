#include "node/stacks.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdio>

#include "base/host.hpp"
#include "base/process.hpp"

namespace xrun::node {
namespace {

bool is_python(pid_t pid) {
  std::error_code gone;
  const auto program = std::filesystem::read_symlink(fmt::format("/proc/{}/exe", pid), gone);
  return program.filename().string().starts_with("python");
}

}  // namespace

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

}  // namespace xrun::node
