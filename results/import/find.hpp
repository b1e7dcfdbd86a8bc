#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "job/imported.hpp"

namespace xrun::results {

// The runs that belong in one sweep, by the folder that stands for it: a multirun's, the one that
// holds Lightning's versions, or a single run's own. Runs are in order of name, with 9 before 10.
using ForeignSweeps = std::map<Path, std::vector<job::ForeignRun>>;

// Finds the runs that Hydra and Lightning wrote in these folders, at any depth. It passes over
// hidden folders, links and xrun's own sweeps, and reports what it cannot read. Throws a UsageError
// if a folder is missing, or none holds a run.
ForeignSweeps find_foreign_runs(std::span<const Path> folders,
                                const std::function<void(const std::string&)>& report);

}  // namespace xrun::results
