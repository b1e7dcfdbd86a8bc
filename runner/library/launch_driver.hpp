#pragma once

#include <string>

#include "xrun/job/layout.hpp"
#include "xrun/launch.hpp"

// A launch is planned and driven by a fresh process, since a driver takes signals and starts
// children. The caller sends it a request over a socket, and closes that to have the job cancelled.
namespace xrun::runner {

// The caller's side. Returns the sweep when the driver has ended, or throws what the driver did.
job::SweepDir drive_in_new_process(const std::string& function, const LaunchOptions& options);

// The new process's side. Returns its exit status.
int serve_launch();

}  // namespace xrun::runner
