#pragma once

#include "xrun/config/resolve.hpp"
#include "xrun/job/spec.hpp"

// These functions read and check the settings in a job's `xrun` node that are not a launcher's.
// All errors are UsageErrors.
namespace xrun::runner {

Path root_of(config::Composition composition);

// `settings` is the frozen `xrun` node.
void refuse_unknown_settings(const config::Value& settings);
// Refuses a secret variable whose value is written out in launcher.env or hydra.job.env_set.
void refuse_stored_secrets(const job::JobSpec& spec, const config::Composition& composition,
                           config::Resolver& resolver);

}  // namespace xrun::runner
