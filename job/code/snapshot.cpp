#include "job/code/snapshot.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <map>

namespace xrun::job {
namespace {

namespace fs = std::filesystem;

// Is written into a snapshot when that is whole.
constexpr const char* finished_mark = ".xrun-made";

Path top_of(const Path& root) { return root.parent_path().parent_path(); }

class SnapshotMaker {
 public:
  SnapshotMaker(CodeStore store, const CodeManifest& manifest, const std::set<Path>& folders)
      : store_(std::move(store)), manifest_(manifest) {
    add(manifest.root);
    for (const auto& [path, file] : manifest.files) add(path);
    for (const Path& folder : folders) {
      if (std::error_code missing; fs::canonical(folder, missing) == folder) add(folder);
    }
  }

  void mirror(const Path& folder, const Path& copy) {
    constexpr std::size_t most_links_above_the_code = 500;
    fs::create_directory(copy);
    const std::set<std::string>& own = names_[folder];
    for (const std::string& name : own) {
      if (const FrozenFile* file = manifest_.find(folder / name)) {
        place(*file, folder / name, copy / name);
      } else {
        mirror(folder / name, copy / name);
      }
    }
    const bool is_above = !is_within(folder, manifest_.root);
    std::error_code unreadable;
    for (std::size_t links = 0; const auto& entry : fs::directory_iterator(folder, unreadable)) {
      if (is_above && ++links > most_links_above_the_code) break;
      const std::string name = entry.path().filename();
      // Python would write the snapshot's bytecode over the original's.
      if (!own.contains(name) && name != "__pycache__")
        fs::create_symlink(entry.path(), copy / name);
    }
  }

 private:
  void add(Path path) {
    if (!is_within(path, manifest_.root)) return;
    while (path != top_of(manifest_.root) &&
           names_[path.parent_path()].insert(path.filename()).second)
      path = path.parent_path();
  }

  // A program may write to a config or to data, and that must not reach the store.
  void place(const FrozenFile& file, const Path& original, const Path& copy) const {
    std::error_code gone;
    if (const Path target = fs::canonical(original, gone);
        target != original && manifest_.find(target) &&
        manifest_.find(target)->digest == file.digest && is_within(target, manifest_.root))
      return fs::create_symlink(target.lexically_relative(original.parent_path()), copy);
    if (file.kind == FileKind::code || file.kind == FileKind::program)
      return store_.link(file.digest, copy);
    fs::copy_file(store_.file(file.digest), copy);
    ::chmod(copy.c_str(), 0700);
  }

  CodeStore store_;
  const CodeManifest& manifest_;
  std::map<Path, std::set<std::string>> names_;  // of what is no link, by folder
};

}  // namespace

Path place_in_snapshot(const Path& snapshot, const Path& root, const Path& original) {
  if (!is_within(original, root)) return original;
  return original == top_of(root) ? snapshot : snapshot / original.lexically_relative(top_of(root));
}

void make_snapshot(const SweepDir& sweep, const CodeVersion& version, const CodeManifest& manifest,
                   const std::set<Path>& folders) {
  const Path snapshot = sweep.snapshot(version.suffix);
  if (fs::exists(snapshot)) return;
  // Several jobs may do this at once. The first to finish wins.
  const Path partial = sweep.path / (".snapshot-" + random_hex(6));
  SnapshotMaker(version.store_near(sweep), manifest, folders)
      .mirror(top_of(manifest.root), partial);
  write_atomically(partial / finished_mark, "");
  std::error_code lost;
  fs::rename(partial, snapshot, lost);
  if (lost) fs::remove_all(partial);
}

std::vector<Path> outputs_in_snapshots(const SweepDir& sweep) {
  std::vector<Path> outputs;
  std::error_code error;
  for (const auto& snapshot : fs::directory_iterator(sweep.path, error)) {
    if (!snapshot.path().filename().string().starts_with("snapshot") || snapshot.is_symlink())
      continue;
    // Format 1 has no mark, and copied its programs right after its code.
    auto mark = FileStatus::of(snapshot.path() / finished_mark);
    if (!mark) mark = FileStatus::of(sweep.programs() / "xrun");
    fs::recursive_directory_iterator entry(snapshot, fs::directory_options::skip_permission_denied,
                                           error);
    for (; !error && entry != fs::end(entry); entry.increment(error)) {
      if (entry->path().filename() == "__pycache__") entry.disable_recursion_pending();
      const auto file = entry->is_symlink() ? std::nullopt : FileStatus::of(entry->path());
      // A file that was moved or unpacked there keeps an earlier time, and has only one name.
      if (file && mark &&
          (file->modified > mark->modified ||
           (file->changed > mark->changed && entry->hard_link_count() == 1 &&
            kind_of(entry->path()) == FileKind::data)))
        outputs.push_back(entry->path());
    }
  }
  std::ranges::sort(outputs);
  return outputs;
}

void link_programs(const SweepDir& sweep, const CodeVersion& version,
                   const CodeManifest& manifest) {
  const Path bin = sweep.programs(version.suffix);
  if (version.program.empty() || !fs::create_directories(bin)) return;
  const CodeStore store = version.store_near(sweep);
  store.link(manifest.files.at(version.program).digest, bin / "xrun");
  // An installed program finds its libraries beside its own folder.
  const auto libraries_of = [](const Path& program) {
    return program.parent_path().parent_path() / "lib";
  };
  const auto link = [](const Path& folder, const Path& name) {
    if (fs::exists(folder)) fs::create_directory_symlink(folder, name);
  };
  const Path libraries = libraries_of(bin / "xrun");
  const Path programs = libraries_of(version.program);
  if (version.trainer.empty()) return link(programs, libraries);
  store.link(manifest.files.at(version.trainer).digest, bin / trainer_program);
  const Path trainers = libraries_of(version.trainer);
  if (trainers == programs) return link(trainers, libraries);
  fs::create_directory(libraries);
  link(programs / "xrun", libraries / "xrun");
  link(trainers / trainer_program, libraries / trainer_program);
}

}  // namespace xrun::job
