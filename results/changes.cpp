#include "results/changes.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <unordered_map>

#include "base/files.hpp"

namespace xrun::results {
namespace {

// Paths are plain text here, and start at an open root: that is most of what a quiet sweep costs.
Stamp stamp_at(int root, std::string path, bool may_have_labels = true) {
  static const std::string events = job::SweepDir{"/"}.events();
  static const std::string labels = job::SweepDir{"/"}.labels();
  struct stat facts{};
  const auto size_of = [&, length = path.size()](std::string_view file) {
    path.resize(length);
    return ::fstatat(root, path.append(file).c_str(), &facts, 0) == 0 ? facts.st_size : -1;
  };
  size_of("");
  return {{facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec},
          size_of(events),
          may_have_labels ? size_of(labels) : -1};
}

std::optional<Stamp> stored_stamp(std::string_view bytes) {
  Stamp stamp;
  if (bytes.size() != sizeof stamp) return std::nullopt;
  std::memcpy(&stamp, bytes.data(), sizeof stamp);
  return stamp;
}

}  // namespace

Stamp stamp_of(const job::SweepDir& dir) { return stamp_at(AT_FDCWD, dir.path); }

void renew_stamp(const job::SweepDir& dir) {
  const auto old = stamp_of(dir).folder_changed;
  for (int tries = 300; tries-- > 0 && ::utimensat(AT_FDCWD, dir.path.c_str(), nullptr, 0) == 0;) {
    if (stamp_of(dir).folder_changed != old) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

bool may_be_a_sweep(const job::SweepDir& dir) {
  if (::access(dir.manifest().c_str(), F_OK) == 0) return true;
  if (errno == EACCES) return !dir.name().starts_with('.') && dir.name() != "lost+found";
  return errno == ENOENT && ::access(dir.events().c_str(), F_OK) == 0;
}

std::vector<job::SweepDir> changed_sweeps(sqlite::Connection& db, const Path& root, bool all) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(root.c_str()), ::closedir);
  if (!folder && errno != ENOENT) throw_system_error("list the runs in " + root.string());
  std::vector<job::SweepDir> changed;
  std::unordered_map<std::string, std::optional<Stamp>> known;
  for (sqlite::Statement row(db, "SELECT name, stamp FROM sweep_rows"); row.next();) {
    known.emplace(row.text(0), stored_stamp(row.text(1)));
  }
  for (const auto& [name, stamp] : known) {
    // A file of labels cannot appear in a directory that stays as it was.
    if (all || !folder || !stamp ||
        stamp != stamp_at(::dirfd(folder.get()), name, stamp->labels_size >= 0)) {
      changed.push_back({root / name});
    }
  }
  while (folder) {
    errno = 0;
    const dirent* entry = ::readdir(folder.get());
    if (entry == nullptr && errno != 0) throw_system_error("list the runs in " + root.string());
    if (entry == nullptr) break;
    const std::string name = entry->d_name;
    if (name == "." || name == ".." || known.contains(name)) continue;
    const job::SweepDir dir{root / name};
    if (may_be_a_sweep(dir)) changed.push_back(dir);
  }
  std::ranges::sort(changed, {}, &job::SweepDir::path);
  return changed;
}

}  // namespace xrun::results
