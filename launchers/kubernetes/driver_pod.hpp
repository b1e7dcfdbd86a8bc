#pragma once

#include "launchers/kubernetes/submission.hpp"

// A sweep's driver in a pod, which has its own copy of the sweep on the claim. The submitter's copy
// is marked as away meanwhile, so there is never a second driver.
namespace xrun::launchers::kubernetes {

// Throws an Error, with the sweep still here, if the pod cannot drive it.
void send_sweep(const job::SweepDir& sweep, const job::JobSpec& spec, const Kubectl& kubectl);
// See Launcher::fetch_sweep().
bool fetch_sweep_from_pod(const job::SweepDir& sweep, bool recall);

// These are the actions `drive`, `check` and `sweep` of `xrun pod`.
int run_driver_pod(const job::SweepDir& sweep, const Words& words);
void check_driver_pod(const Words& words);
void write_drivers_files(const job::SweepDir& sweep, int descriptor);

}  // namespace xrun::launchers::kubernetes
