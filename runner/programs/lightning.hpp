#pragma once

#include "runner/programs/program.hpp"

namespace xrun::runner {

// If the job's config has a Lightning Trainer or Fabric, gives the job the shape that it asks for.
// Throws a UsageError if the launcher's settings say otherwise, or if Lightning would not use the
// ranks that it is given.
void shape_for_lightning(JobContext& job);

}  // namespace xrun::runner
