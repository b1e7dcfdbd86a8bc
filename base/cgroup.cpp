#include "base/cgroup.hpp"

#include <algorithm>
#include <fstream>

#include "base/text.hpp"

namespace xrun {

std::vector<Path> Cgroup::folders(std::string_view controller) const {
  std::vector<Path> found;
  std::ifstream groups(root_ / "proc/self/cgroup");
  // A line is "NUMBER:CONTROLLERS:PATH". Version 2 names no controller.
  for (std::string number, names, path; std::getline(groups, number, ':') &&
                                        std::getline(groups, names, ':') &&
                                        std::getline(groups, path);) {
    if (!names.empty() && std::ranges::count(split(names, ','), controller) == 0) continue;
    const Path mount = root_ / "sys/fs/cgroup" / (names.empty() ? "" : controller);
    for (Path group = Path(path).relative_path(); !group.empty(); group = group.parent_path())
      found.push_back(mount / group);
    found.push_back(mount);
  }
  return found;
}

std::optional<int> Cgroup::core_quota() const {
  std::optional<int> least;
  for (const Path& folder : folders("cpu")) {
    std::int64_t quota = 0;
    std::int64_t period = 0;
    if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
      std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
      std::ifstream(folder / "cpu.cfs_period_us") >> period;
    }
    if (quota <= 0 || period <= 0) continue;
    const auto cores = static_cast<int>((quota + period - 1) / period);
    least = std::min(cores, least.value_or(cores));
  }
  return least;
}

std::int64_t Cgroup::oom_kills() const {
  std::vector<Path> files;
  for (const Path& folder : folders("memory"))
    files.insert(files.end(), {folder / "memory.events", folder / "memory.oom_control"});
  files.push_back(root_ / "proc/vmstat");
  for (const Path& file : files) {
    std::ifstream counts(file);
    std::int64_t count = 0;
    for (std::string name; counts >> name >> count;) {
      if (name == "oom_kill") return count;
    }
  }
  return 0;
}

}  // namespace xrun
