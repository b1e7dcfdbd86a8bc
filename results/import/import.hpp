#pragma once

#include <functional>
#include <span>
#include <string>

#include "xrun/types.hpp"

namespace xrun::results {

struct ImportCounts {
  int added = 0;
  int sweeps = 0;  // that got those
  int known = 0;
  int moved = 0;       // of the known ones: their records now point to the new place
  int unreadable = 0;  // these were reported, and left out
};

// Makes a record in the root for each run that Hydra or Lightning wrote in these folders, unless it
// has one. A record holds the config and the place of the original, which is only read.
ImportCounts import_runs(const Path& root, std::span<const Path> folders,
                         const std::function<void(const std::string&)>& report);

}  // namespace xrun::results
