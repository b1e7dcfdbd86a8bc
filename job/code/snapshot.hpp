#pragma once

#include <set>
#include <vector>

#include "job/code/version.hpp"

// The names that frozen files get in a sweep's directory, so that programs can start from them.
namespace xrun::job {

// Returns where a path is in a snapshot of the code under `root`, or the path itself if it lies
// outside that code.
Path place_in_snapshot(const Path& snapshot, const Path& root, const Path& original);

// Makes a version's snapshot, unless it is there. In it the frozen files stand as they did in the
// checkout. Everything else (data, and what lies up to two levels above) is a link to the original,
// so relative paths lead where they did. `folders` are made even if they hold no frozen file.
void make_snapshot(const SweepDir& sweep, const CodeVersion& version, const CodeManifest& manifest,
                   const std::set<Path>& folders);

// Lists the files that jobs have written into a sweep's snapshots.
std::vector<Path> outputs_in_snapshots(const SweepDir& sweep);

// Fills a version's `bin`, if it has programs.
void link_programs(const SweepDir& sweep, const CodeVersion& version, const CodeManifest& manifest);

}  // namespace xrun::job
