#include <fcntl.h>
#include <fmt/format.h>
#include <mntent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <future>
#include <thread>

#include "base/files.hpp"
#include "base/host.hpp"
#include "cli/doctor/probes.hpp"
#include "results/index_file.hpp"
#include "runner/sweep/code.hpp"
#include "xrun/error.hpp"
#include "xrun/job/layout.hpp"

namespace xrun::cli::doctor {
namespace {

namespace fs = std::filesystem;

constexpr const char* choose_another_root = "Name another folder in XRUN_ROOT or xrun.root.";
constexpr std::uintmax_t little_space = 1 << 30;

std::string file_system_type(const Path& folder) {
  const std::unique_ptr<FILE, int (*)(FILE*)> table(::setmntent("/proc/self/mounts", "r"),
                                                    ::endmntent);
  const Path place = fs::canonical(folder);
  std::string type = "unknown";
  Path deepest;
  while (const mntent* mount = table ? ::getmntent(table.get()) : nullptr) {
    if (!runner::is_within(place, mount->mnt_dir) || !runner::is_within(mount->mnt_dir, deepest))
      continue;
    deepest = mount->mnt_dir;
    type = mount->mnt_type;
  }
  return type;
}

// A folder that stands in for the root, on the same file system.
class TrialFolder {
 public:
  explicit TrialFolder(const Path& parent) : path_(parent / (".xrun-doctor-" + random_hex(6))) {
    if (::mkdir(path_.c_str(), 0700) != 0) throw_system_error("write in " + parent.string());
  }
  TrialFolder(const TrialFolder&) = delete;
  TrialFolder& operator=(const TrialFolder&) = delete;
  ~TrialFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  // Throws unless a file can be written and replaced by rename.
  void replace_a_file() const {
    for (const char* text : {"first", "second"}) write_atomically(file(), text);
    if (read_file(file()) != "second") throw Error("a rename did not replace the old file");
  }

  bool locks_exclude() const {
    const Fd holder = open_file(file(), O_RDWR);
    return try_lock(holder, Lock::exclusive) &&
           !try_lock(open_file(file(), O_RDWR), Lock::exclusive);
  }

  // The database keeps its index out of a writable folder only if that is on a network.
  bool is_on_network() const {
    const Path index = results::open_index(path_)->answer("SELECT file FROM pragma_database_list");
    const bool is_elsewhere = !fs::exists(job::database_file(path_));
    fs::remove(index);
    return is_elsewhere;
  }

 private:
  Path file() const { return path_ / "file"; }

  Path path_;
};

void examine_root(Finding& found, const Path& root) {
  Path existing = root;
  for (; !fs::exists(existing); existing = existing.parent_path()) {
    if (fs::is_symlink(existing)) throw Error(existing.string() + " is a link that leads nowhere");
  }
  if (existing != root) found.lines.back() += " (not made yet)";
  const std::string type = file_system_type(existing);
  const std::uintmax_t free = fs::space(existing).available;
  found.facts.put("type", type);
  found.facts.put("free_bytes", static_cast<std::int64_t>(free));
  found.facts.put("writable", false);
  found.lines.push_back(fmt::format("{}, {} free", type, format_bytes(static_cast<double>(free))));

  const TrialFolder trial(existing);
  trial.replace_a_file();
  found.facts.put("writable", true);
  const bool has_locks = trial.locks_exclude();
  const bool is_remote = trial.is_on_network();
  found.facts.put("locks", has_locks);
  found.facts.put("network", is_remote);
  found.lines.back() += fmt::format(", {}; writing{} work", is_remote ? "on a network" : "local",
                                    has_locks ? ", rename and locks" : " and rename");

  const Path own = job::database_file(root);
  const bool is_inside = !is_remote && (!fs::exists(own) || ::access(own.c_str(), W_OK) == 0);
  const Path index_folder = is_inside ? root : private_local_dir();
  found.facts.put("index_folder", index_folder.string());
  found.lines.push_back(is_inside ? "the index is xrun.db in that folder"
                                  : "the index is on this machine, in " + index_folder.string());
  if (!has_locks) {
    found.report(Verdict::warning, "locks do not work, so two commands could drive one sweep",
                 "Have it mounted with locks (on Lustre: flock), or use another folder.");
  }
  if (free < little_space)
    found.report(Verdict::warning, "there is little room for checkpoints", choose_another_root);
}

}  // namespace

Finding probe_root(const Path& root) {
  Finding start{"runs", "runs", Verdict::ok, {root}};
  start.facts.put("path", root.string());
  // A call to a file server that is down never returns, so the check runs in a thread that this one
  // can abandon.
  std::packaged_task<Finding()> examination([found = start, root]() mutable {
    try {
      examine_root(found, root);
    } catch (const std::exception& error) {
      found.report(Verdict::failed, error.what(), choose_another_root);
    }
    return found;
  });
  auto result = examination.get_future();
  std::thread examiner(std::move(examination));
  if (result.wait_for(probe_timeout) == std::future_status::ready) {
    examiner.join();
    return result.get();
  }
  examiner.detach();
  return start.report(
      Verdict::failed,
      fmt::format("its file system gave no answer within {} s", probe_timeout.count()),
      choose_another_root);
}

}  // namespace xrun::cli::doctor
