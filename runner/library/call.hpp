#pragma once

#include <string>
#include <string_view>

#include "xrun/job/layout.hpp"
#include "xrun/launch.hpp"

// How a launched function's result gets home: in its rank's report, which every launcher carries.
namespace xrun::runner {

// The rank's side. Returns the exit status.
int call_function(const Function& function);

// The caller's side, once the sweep's one job has ended.
LaunchResult collect_results(const job::SweepDir& sweep);

// YAML that reads back as `value`. Throws a UsageError that starts with
// `what` if there is none.
std::string exact_yaml(const config::Value& value, std::string_view what);

}  // namespace xrun::runner
