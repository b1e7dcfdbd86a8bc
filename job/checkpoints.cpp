#include "job/checkpoints.hpp"

#include <algorithm>
#include <map>

#include "base/files.hpp"
#include "base/text.hpp"
#include "job/checkpoint_names.hpp"
#include "job/code/store.hpp"

namespace xrun::job {
namespace {

namespace fs = std::filesystem;

std::vector<fs::directory_entry> visible_entries(const Path& folder) {
  std::vector<fs::directory_entry> entries;
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(folder, unreadable)) {
    if (!entry.path().filename().string().starts_with('.')) entries.push_back(entry);
  }
  return entries;
}

bool is_real_folder(const fs::directory_entry& entry) {
  std::error_code gone;
  return !entry.is_symlink(gone) && entry.is_directory(gone);
}

Checkpoint measured(const Path& path, bool is_certain) {
  std::error_code error;
  Checkpoint checkpoint{
      .path = path, .is_folder = fs::is_directory(path, error), .is_certain = is_certain};
  const auto add = [&](const Path& file) {
    const FileStatus status = FileStatus::of(file).value_or(FileStatus());
    checkpoint.bytes += status.size;
    checkpoint.modified = std::max(checkpoint.modified, status.modified);
  };
  add(path);
  for (fs::recursive_directory_iterator entry(path, error); !error && entry != fs::end(entry);
       entry.increment(error))
    add(entry->path());
  return checkpoint;
}

// A folder in `checkpoints` is one checkpoint in several files, unless it holds whole ones.
bool holds_whole_checkpoints(const Path& folder) {
  return std::ranges::any_of(visible_entries(folder), [](const fs::directory_entry& entry) {
    const CheckpointName name(entry.path());
    return name.is_whole() || name.has_any("best last epoch checkpoints");
  });
}

void find_below(const Path& folder, bool is_for_checkpoints, int depth,
                std::map<Path, Checkpoint>& found) {
  constexpr int deepest = 5;  // tensorboard/NAME/version_0/checkpoints/epoch=1-val/loss=0.3.ckpt
  for (const fs::directory_entry& entry : visible_entries(folder)) {
    const Path& path = entry.path();
    const CheckpointName name(path);
    if (!is_real_folder(entry)) {
      if (is_for_checkpoints || (name.has_ending_of_tensors() && !name.is_of_other_tensors()))
        found[path] = measured(path, is_for_checkpoints || name.is_of_a_model());
    } else if (name.is_whole() || (is_for_checkpoints && !holds_whole_checkpoints(path))) {
      found[path] = measured(path, true);
    } else if (depth < deepest) {
      find_below(path, is_for_checkpoints || path.filename() == "checkpoints", depth + 1, found);
    }
  }
}

}  // namespace

std::vector<Path> writers_of(const Path& log_folder) {
  std::vector<Path> dirs;
  for (const std::string& dir : split(read_file(log_folder / ".xrun").value_or(""), '\0')) {
    if (!dir.empty()) dirs.emplace_back(dir);
  }
  return dirs;
}

std::vector<Checkpoint> list_checkpoints(const JobDir& dir) {
  std::map<Path, Checkpoint> found;
  find_below(dir.path, false, 0, found);
  for (Path path : split(read_file(dir.outside_checkpoints()).value_or(""), '\0')) {
    if (CheckpointName(path.parent_path()).is_whole()) path = path.parent_path();
    if (found.contains(path)) continue;
    Checkpoint checkpoint = measured(path, CheckpointName(path).is_of_a_model());
    checkpoint.is_outside = true;
    if (checkpoint.bytes > 0) found[path] = std::move(checkpoint);
  }
  std::vector<Checkpoint> all;
  all.reserve(found.size());
  for (auto& [path, checkpoint] : found) all.push_back(std::move(checkpoint));
  return all;
}

}  // namespace xrun::job
