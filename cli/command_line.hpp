#pragma once

#include <functional>
#include <string>
#include <vector>

namespace xrun::cli {

// Runs the command that the first word names, and returns the exit status.
int run_command_line(const std::vector<std::string>& words);

// Plans and drives the job that xrun::launch asks for, in the process that it started for that.
// Returns the exit status.
int serve_launch();

// Returns what `body` does or, if that throws, prints the error and returns the status for it.
int reporting_errors(const std::function<int()>& body);

}  // namespace xrun::cli
