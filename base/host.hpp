#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/files.hpp"

// Facts about this machine and its processes.
namespace xrun {

std::string host_name();
std::string user_name();
// The same for all processes under one running kernel, and for no others.
std::string boot_id();

// The cores that this process may run on, but no more than its cgroup's quota.
std::vector<int> usable_cores();

// Raises the limit on open files to fit this many beside a process's usual few, and says whether
// it could.
bool allow_open_files(std::size_t count);

// Children, their children and so on, at this moment.
std::vector<pid_t> descendants();
// These processes, and all their descendants.
std::vector<pid_t> with_descendants(std::vector<pid_t> found);
// The live processes, this one aside, that were started with this NAME=VALUE.
std::vector<pid_t> processes_with_variable(std::string_view variable);
// The processes that are stopped, as by Ctrl-Z, and have this file open.
std::vector<pid_t> suspended_holders_of(const Path& file);

// A folder on this machine's own disk that all of a user's xrun commands share.
Path private_local_dir();

// A folder of mode 0700 in the place for temporary files, removed with all that it holds.
class ScratchDir {
 public:
  explicit ScratchDir(const std::string& prefix = "xrun");
  ScratchDir(const ScratchDir&) = delete;
  ScratchDir& operator=(const ScratchDir&) = delete;
  ~ScratchDir();

  const Path& path() const { return path_; }
  // Removes the folders with this prefix, which processes that were killed have left behind.
  static void remove_abandoned(const std::string& prefix);

 private:
  Path path_;
};

}  // namespace xrun
