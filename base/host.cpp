#include "base/host.hpp"

#include <fmt/format.h>
#include <pwd.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <map>

#include "base/cgroup.hpp"
#include "base/environment.hpp"
#include "base/process.hpp"
#include "xrun/error.hpp"

namespace xrun {
namespace {

// Calls `visit` with each process and one of its files under /proc, if that can be read.
void for_each_process(const char* file,
                      const std::function<void(pid_t, const std::string&)>& visit) {
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const std::string name = entry.path().filename();
    pid_t pid = 0;
    if (std::from_chars(name.data(), name.data() + name.size(), pid).ec != std::errc()) continue;
    try {
      if (const auto content = read_file(entry.path() / file)) visit(pid, *content);
    } catch (const Error&) {
      continue;  // another user's, or one that has just ended
    }
  }
}

// A container's /tmp may be read-only, and TMPDIR may name a folder of another machine.
std::vector<std::string> scratch_places() {
  return {environment_variable("TMPDIR"), "/tmp", "/dev/shm"};
}

}  // namespace

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string user_name() {
  const passwd* entry = ::getpwuid(::getuid());
  return entry != nullptr ? entry->pw_name : std::to_string(::getuid());
}

std::string boot_id() {
  return read_file("/proc/sys/kernel/random/boot_id", 0, 36).value_or(host_name());
}

std::vector<int> usable_cores() {
  cpu_set_t set;
  if (::sched_getaffinity(0, sizeof set, &set) != 0) throw_system_error("count the cores");
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &set)) cores.push_back(core);
  }
  static const std::optional<int> quota = Cgroup().core_quota();
  if (quota && *quota < std::ssize(cores)) cores.resize(*quota);
  return cores;
}

bool allow_open_files(std::size_t count) {
  const rlim_t wanted = count + 40;
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= wanted) return true;
  limit.rlim_cur = std::min(2 * wanted, limit.rlim_max);
  return ::setrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur >= wanted;
}

std::vector<pid_t> descendants() {
  const std::vector<pid_t> found = with_descendants({::getpid()});
  return {found.begin() + 1, found.end()};
}

std::vector<pid_t> with_descendants(std::vector<pid_t> found) {
  std::multimap<pid_t, pid_t> children;
  for_each_process("stat", [&](pid_t pid, const std::string& stat) {
    // "PID (NAME) STATE PARENT ...", where NAME may hold anything.
    const std::size_t name_end = stat.rfind(") ");
    if (name_end == std::string::npos || name_end + 4 >= stat.size()) return;
    pid_t parent = 0;
    std::from_chars(&stat[name_end + 4], stat.data() + stat.size(), parent);
    children.emplace(parent, pid);
  });
  for (std::size_t i = 0; i < found.size(); ++i) {
    while (const auto child = children.extract(found[i])) found.push_back(child.mapped());
  }
  return found;
}

std::vector<pid_t> processes_with_variable(std::string_view variable) {
  const std::string wanted = '\0' + std::string(variable) + '\0';
  std::vector<pid_t> found;
  for_each_process("environ", [&](pid_t pid, const std::string& environment) {
    if (pid != ::getpid() && ('\0' + environment).find(wanted) != std::string::npos) {
      found.push_back(pid);
    }
  });
  return found;
}

std::vector<pid_t> suspended_holders_of(const Path& file) {
  std::vector<pid_t> found;
  for_each_process("stat", [&](pid_t pid, const std::string& stat) {
    if (!std::string_view(stat).substr(stat.rfind(')') + 1).starts_with(" T")) return;
    std::error_code gone;
    std::filesystem::directory_iterator open(fmt::format("/proc/{}/fd", pid), gone);
    while (open != std::default_sentinel && !equivalent(open->path(), file, gone))
      open.increment(gone);
    if (open != std::default_sentinel) found.push_back(pid);
  });
  return found;
}

// Not XDG_RUNTIME_DIR, which a logout removes, nor TMPDIR, which differs between shells.
Path private_local_dir() {
  std::string dir = "/tmp/xrun-" + std::to_string(::getuid());
  ::mkdir(dir.c_str(), 0700);
  struct stat status{};
  if (::lstat(dir.c_str(), &status) != 0) throw_system_error("make " + dir);
  if (!S_ISDIR(status.st_mode) || status.st_uid != ::getuid()) {
    throw Error(dir + " should be a folder of your own. Have its owner remove it.");
  }
  return dir;
}

ScratchDir::ScratchDir(const std::string& prefix) {
  for (const std::string& place : scratch_places()) {
    std::string name = fmt::format("{}/{}-XXXXXX", place, prefix);
    if (place.empty() || ::mkdtemp(name.data()) == nullptr) continue;
    path_ = std::filesystem::absolute(name);
    return;
  }
  throw_system_error("make a temporary folder (set TMPDIR to a place for one)");
}

void ScratchDir::remove_abandoned(const std::string& prefix) {
  std::error_code ignored;
  for (const std::string& place : scratch_places()) {
    for (const auto& entry : std::filesystem::directory_iterator(place, ignored)) {
      if (entry.path().filename().string().starts_with(prefix + '-'))
        std::filesystem::remove_all(entry.path(), ignored);
    }
  }
}

ScratchDir::~ScratchDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace xrun
