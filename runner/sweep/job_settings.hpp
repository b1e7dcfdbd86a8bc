#pragma once

#include "xrun/config/resolve.hpp"
#include "xrun/job/spec.hpp"

// The parts of a job's `xrun` node that are not a launcher's. All errors are UsageErrors.
namespace xrun::runner {

Path root_of(config::Composition composition);

// `settings` is the frozen `xrun` node.
void refuse_unknown_settings(const config::Value& settings);
// Refuses a secret variable whose value is written out in launcher.env or hydra.job.env_set.
void refuse_stored_secrets(const job::JobSpec& spec, const config::Composition& composition,
                           config::Resolver& resolver);

// Changes the frozen `xrun` node for jobs that the program of this name both supervises and runs.
void settle_for_app(config::Value& settings, const std::string& name, bool shares_files);

// The value of launcher.gpus_per_proc that the built-in trainer's frozen config asks for.
config::Value gpus_for_trainer(const config::Value& config);

}  // namespace xrun::runner
