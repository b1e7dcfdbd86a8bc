#pragma once

#include <string>
#include <vector>

#include "results/index_file.hpp"
#include "xrun/job/layout.hpp"

// Finds the sweeps that have changed since they were indexed. Every command does this, so it opens
// none of their files.
namespace xrun::results {

// A sweep's stamp changes when its driver or `xrun tag` writes, or a file is copied into it.
std::string stamp_of(const job::SweepDir& dir);
// Touches the directory until its stamp is new, which takes up to a tick of the file system's
// clock.
void renew_stamp(const job::SweepDir& dir);

// This is also true of a sweep that the user may not read, or that has lost its sweep.json. It is
// false of one that is still being made.
bool may_be_a_sweep(const job::SweepDir& dir);

// Returns the sweeps that may differ from their rows, or else all of them, including those that are
// gone. They are sorted by name.
std::vector<job::SweepDir> changed_sweeps(SQLite::Database& db, const Path& root, bool all);

}  // namespace xrun::results
