#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "xrun/job/layout.hpp"

// Finds a run's checkpoints, whichever program has saved them.
namespace xrun::job {

struct Checkpoint {
  Path path;
  std::uint64_t bytes = 0;
  std::int64_t modified = 0;  // in nanoseconds; for a folder, that of its newest file
  bool is_folder = false;
  bool is_outside = false;  // the bridge saw it saved outside the job's directory
  // Its name or its place says that it is a checkpoint. Any other is only a file of tensors.
  bool is_certain = false;
};

// Says whether a checkpoint outside the job's directory lies in a folder of Lightning's that no
// other job has used, and is still as the job has saved it.
bool is_only_of(const JobDir& dir, const Path& checkpoint);

// Returns the directories of the jobs whose Lightning loggers have written to this folder.
std::vector<Path> writers_of(const Path& log_folder);

// Returns them in the order of their paths. No link to a folder is followed.
std::vector<Checkpoint> list_checkpoints(const JobDir& dir);

// Returns the checkpoint that the program has marked as its best, or else its newest, or nothing if
// it has none. Throws an Error if that one lies outside the directory and has been written over.
std::optional<Path> best_checkpoint(const JobDir& dir);

// Returns the best checkpoint of a job's parent. Throws an Error that says why there is none.
Path checkpoint_of_parent(const JobDir& parent, std::string_view name);

// Whether the built-in trainer's best checkpoint has the highest value of `trainer.monitor`.
inline bool trainer_maximizes(std::string_view mode, std::string_view monitor) {
  return mode == "auto" ? monitor.ends_with("accuracy") : mode == "max";
}

}  // namespace xrun::job
