#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/units.hpp"

namespace xrun {

using Environment = std::map<std::string, std::string>;

Environment current_environment();

struct ProcessOptions {
  std::vector<std::string> argv;  // argv[0] is looked up on the child's PATH
  Environment environment = current_environment();
  Path directory;  // empty: the parent's
  // The parent's descriptors that become the child's 0, 1, 2, ...; -1 gives /dev/null.
  // The child inherits no others.
  std::vector<int> descriptors = {-1, 1, 2};
  bool dies_with_parent = false;
  // A descriptor that the child gets too, under a number that no shell script uses.
  int hidden_descriptor = -1;
};

// Starts a child in a session of its own, with default signal handling. The caller must reap it.
// Throws an Error that says what could not be started, and why.
pid_t spawn(const ProcessOptions& options);

// Starts a copy of this process, as spawn() would start a program, and has it exit with what `body`
// returns. That saves loading the program again. `argv` is only what `ps` shows, and the copy keeps
// this process's environment. The caller must have no other thread.
pid_t spawn_copy(const ProcessOptions& options, const std::function<int()>& body);

struct ExitStatus {
  std::optional<int> code;  // one of the two is set
  std::optional<int> signal;
  // Only a Reaper fills these in. They cover the process and all that it has waited for.
  double cpu_seconds = 0;
  double peak_memory = 0;  // the bytes of the largest

  static ExitStatus from_wait_status(int status);
  bool succeeded() const { return code == 0; }
  // "exited with status 3" or "was killed by SIGSEGV"
  std::string text() const;
};

ExitStatus wait_for(pid_t child);
std::string signal_name(int signal);

struct CommandResult {
  ExitStatus status;
  bool timed_out = false;
  std::string output;
  std::string errors;
};

// Runs a command until its own process ends, and kills it if that takes too long. `descriptors` is
// not used.
CommandResult run_command(ProcessOptions options, Seconds timeout, std::string_view input = {});

// Where an executable is, by the rules of the shell. Relative paths start at `directory`.
std::optional<Path> find_program(const std::string& name,
                                 const std::string& path = environment_variable("PATH"),
                                 const Path& directory = {});
Path own_executable();
// The words that this process was started with, its own name first.
std::vector<std::string> own_command_line();

struct Pipe {
  Fd read;
  Fd write;
};

Pipe make_pipe();
// Both ends can be read and written.
std::pair<Fd, Fd> make_socket_pair();

}  // namespace xrun
