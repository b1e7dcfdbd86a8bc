#pragma once

#include "cli/doctor/finding.hpp"

// The checks that start no job. Each gives up after a short time, and leaves nothing behind.
// Where `is_needed` is false, what is missing or broken is no failure.
namespace xrun::cli::doctor {

Finding probe_xrun();
// Its fact `visible` is the number of GPUs that jobs may use.
Finding probe_gpus();
// Has the fact `cuda_devices` if the trainer works.
Finding probe_trainer(int visible_gpus, bool is_needed);
Finding probe_slurm(bool is_needed);
// `launcher` is the frozen node xrun.launcher, which may name a context and a namespace.
Finding probe_kubernetes(const config::Value& launcher, bool is_needed);
Finding probe_root(const Path& root);

}  // namespace xrun::cli::doctor
