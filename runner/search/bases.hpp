#pragma once

#include <map>

#include "job/space.hpp"
#include "runner/programs/program.hpp"

namespace xrun::runner {

// A search's config for each combination of its swept groups, by the overrides of those groups.
using Bases = std::map<job::Overrides, config::Composition>;

// Composes one possible job of a sweep, whichever sweeper it has, for the settings that it gives.
// In a multirun it leaves out the keys that this job's groups lack.
config::Composition compose_sample(const config::SearchSpace& space, TaskComposer& composer);

// Composes them all. A key that some have and others lack is left out of those others: if it is
// swept, its dimension gets an `absent_under`. Throws a UsageError.
Bases compose_bases(job::Space& space, const Program& program, TaskComposer& composer);

}  // namespace xrun::runner
