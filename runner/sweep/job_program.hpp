#pragma once

#include "runner/sweep/snapshot.hpp"
#include "runner/sweep/task.hpp"
#include "xrun/config/resolve.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::runner {

// Fills in what the program gets, in its first attempt and in later ones: its config, its command
// line and a Hydra script's input. Throws a UsageError.
void settle_program(job::JobSpec& spec, const Task& task, const config::Composition& composition,
                    const config::JobFacts& facts);

// Points a settled spec at the snapshot, and has the files that it names copied.
void run_from_snapshot(job::JobSpec& spec, Snapshot& snapshot);

}  // namespace xrun::runner
