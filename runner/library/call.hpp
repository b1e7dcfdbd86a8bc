#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "xrun/job/layout.hpp"
#include "xrun/launch.hpp"

// A launched function's result comes back in its rank's report, which every launcher carries.
namespace xrun::runner {

// The names that xrun::init() was given. It sets them only in a process that xrun did not start.
std::optional<std::vector<std::string>>& launchable_functions();
// Throws a UsageError unless the name is one of those known.
void check_function_name(const std::string& name, const std::vector<std::string>& known);

// Calls the function on a rank, reports its result, and returns the exit status.
int call_function(const Function& function);

// Reads the ranks' results for the caller, once the sweep's one job has ended.
LaunchResult collect_results(const job::SweepDir& sweep);

// Returns YAML that reads back as `value`, or throws a UsageError that starts with `what`.
std::string exact_yaml(const config::Value& value, std::string_view what);

}  // namespace xrun::runner
