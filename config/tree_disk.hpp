#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "xrun/config/composer.hpp"
#include "xrun/types.hpp"

namespace xrun::config {

// Where the files of a config tree are read: on the disk, or among those that stand for it. A path
// that cannot be examined counts as absent.
class TreeDisk {
 public:
  explicit TreeDisk(std::shared_ptr<const TreeFiles> files = nullptr) : files_(std::move(files)) {}

  bool has_file(const Path& path) const;
  bool has_folder(const Path& path) const;
  // Returns at most about `most` names in a folder. A folder's name ends in '/'.
  std::set<std::string> list(const Path& folder, std::size_t most = SIZE_MAX) const;
  // Throws a UsageError.
  std::string read(const Path& file) const;
  // Reads `files`, and the configs below `folders` that are not under `skipped`.
  TreeFiles read_all(std::vector<Path> folders, std::vector<Path> files, const Path& skipped) const;

 private:
  std::shared_ptr<const TreeFiles> files_;
};

}  // namespace xrun::config
