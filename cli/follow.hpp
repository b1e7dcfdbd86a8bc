#pragma once

#include "base/files.hpp"
#include "results/database.hpp"
#include "xrun/launchers/launcher.hpp"

// What commands do with a sweep. A command that acts drives the sweep if nobody else does, and
// otherwise sends the driver a request. A number that is returned is the exit status.
namespace xrun::cli {

// A command for this sweep, in quotes, as the user would type it here.
std::string command_for(const std::string& verb, const job::SweepDir& dir);

// Starts the jobs of a new sweep and, unless `detach` is set, follows them to their end.
int run_sweep(const job::SweepDir& dir, Fd lock, const std::vector<launchers::Job>& jobs,
              bool detach);
// Runs a new sweep to its end and shows nothing. A signal cancels it, and so does `should_cancel`,
// which is asked often.
void run_quietly(const job::SweepDir& dir, Fd lock, const std::vector<launchers::Job>& jobs,
                 const std::function<bool()>& should_cancel);

int wait_for_jobs(const results::Selection& selection);
// `trials` extends a search, unless it is 0.
int resume_jobs(const results::Selection& selection, bool detach, int trials);
int cancel_jobs(const results::Selection& selection, bool at_once);

// Runs the background driver that --detach leaves, which has inherited the new sweep's lock.
int drive_new_sweep(const job::SweepDir& dir, Fd lock);

// These two are for commands that only read. They never start, stop or signal anything.

// Opens a root's database, and brings it up to date after checking on each unfinished sweep.
std::unique_ptr<results::RunDatabase> open_runs(const Path& root);
// Records what the launchers can tell of a sweep's jobs. Returns false if the sweep has a driver.
bool check_on_sweep(const job::SweepDir& dir);

}  // namespace xrun::cli
