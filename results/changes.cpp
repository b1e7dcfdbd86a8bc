#include "results/changes.hpp"

#include <SQLiteCpp/Column.h>
#include <SQLiteCpp/Statement.h>
#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <future>
#include <memory>
#include <span>
#include <thread>
#include <unordered_set>

#include "base/files.hpp"
#include "base/text.hpp"

namespace xrun::results {
namespace {

struct KnownSweep {
  std::string name;
  std::string stamp;
};

// Paths are plain text here and start at an open root, because resolving them is most of what an
// unchanged sweep costs. The size of a missing file is -1.
std::string stamp_at(int root, const std::string& sweep, bool may_have_labels) {
  static const std::string events = job::SweepDir{"/"}.events();
  static const std::string labels = job::SweepDir{"/"}.labels();
  struct stat facts{};
  const auto size_of = [&](const std::string& path) {
    return ::fstatat(root, path.c_str(), &facts, 0) == 0 ? facts.st_size : -1;
  };
  size_of(sweep);
  const timespec changed = facts.st_ctim;
  return fmt::format("{}.{} {} {}", changed.tv_sec, changed.tv_nsec, size_of(sweep + events),
                     may_have_labels ? size_of(sweep + labels) : -1);
}

}  // namespace

std::string stamp_of(const job::SweepDir& dir) { return stamp_at(AT_FDCWD, dir.path, true); }

void renew_stamp(const job::SweepDir& dir) {
  const auto folder_time = [&] { return split(stamp_of(dir), ' ').front(); };
  const std::string old = folder_time();
  for (int tries = 300; tries-- > 0 && ::utimensat(AT_FDCWD, dir.path.c_str(), nullptr, 0) == 0;) {
    if (folder_time() != old) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

bool may_be_a_sweep(const job::SweepDir& dir) {
  if (::access(dir.manifest().c_str(), F_OK) == 0) return true;
  if (errno == EACCES) return !dir.name().starts_with('.') && dir.name() != "lost+found";
  return errno == ENOENT && ::access(dir.events().c_str(), F_OK) == 0;
}

std::vector<job::SweepDir> changed_sweeps(SQLite::Database& db, const Path& root, bool all) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(root.c_str()), ::closedir);
  if (!folder && errno != ENOENT) throw_system_error("list the runs in " + root.string());
  std::vector<KnownSweep> rows;
  for (SQLite::Statement row(db, "SELECT name, stamp FROM sweep_rows"); row.executeStep();) {
    rows.push_back(row.getColumns<KnownSweep, 2>());
  }
  const auto changed_among = [&](std::span<const KnownSweep> sweeps) {
    std::vector<job::SweepDir> found;
    for (const auto& [name, stamp] : sweeps) {
      // A file of labels cannot appear without a change to its directory.
      if (all || !folder || stamp != stamp_at(::dirfd(folder.get()), name, !stamp.ends_with("-1")))
        found.push_back({root / name});
    }
    return found;
  };
  constexpr std::size_t worth_a_thread = 200;
  const auto policy = rows.size() < worth_a_thread ? std::launch::deferred
                                                   : std::launch::async | std::launch::deferred;
  const std::size_t own_share = rows.size() / 3;  // this thread also lists the root
  auto others = std::async(policy, changed_among, std::span(rows).subspan(own_share));
  std::vector<job::SweepDir> changed = changed_among(std::span(rows).first(own_share));

  std::unordered_set<std::string_view> known;
  for (const KnownSweep& row : rows) known.insert(row.name);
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
  std::ranges::move(others.get(), std::back_inserter(changed));
  std::ranges::sort(changed, {}, &job::SweepDir::path);
  return changed;
}

}  // namespace xrun::results
