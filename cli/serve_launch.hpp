#pragma once

namespace xrun::cli {

// Plans and drives the job that xrun::launch asks for, in the process that it started for that.
// Returns the exit status.
int serve_launch();

}  // namespace xrun::cli
