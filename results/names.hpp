#pragma once

#include <string>

#include "base/files.hpp"
#include "xrun/job/layout.hpp"

// The names that users give to sweeps. Each is kept among its sweep's labels.
namespace xrun::results {

// Throws a UsageError unless `sweep`, which need not exist yet, may have this name.
void check_name(const job::SweepDir& sweep, const std::string& name);

// Names a sweep, or with an empty name takes its name away. Throws a UsageError. A sweep counts
// only once it has its manifest, so whoever makes one holds the result until then: no other command
// gives a name in this root meanwhile.
Fd give_name(const job::SweepDir& sweep, const std::string& name);

}  // namespace xrun::results
