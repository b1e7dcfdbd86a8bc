#pragma once

#include <cstddef>
#include <vector>

#include "xrun/types.hpp"

namespace xrun::job {

// Whether a file belongs to the system or to a Python or conda environment, and not to a project.
bool is_installed(const Path& file);

struct FoundSources {
  static constexpr std::size_t most = 10'000;

  std::vector<Path> files;
  bool is_whole = true;  // false if there are more than `most`
};

// Lists the files below a folder that are named like code or configs, the nearest first. It leaves
// out hidden folders, environments, what other tools have written, and roots of runs. It gives up
// on folders of data early. With `packages_only` it enters only Python's packages.
FoundSources find_sources(const Path& folder, const Path& runs, bool packages_only);

}  // namespace xrun::job
