#pragma once

#include <span>
#include <string>
#include <vector>

#include "results/run_values.hpp"

// Runs that have the same values in some keys, such as the seeds of one setting.
namespace xrun::results {

struct RunGroup {
  std::vector<config::Value> keys;
  std::vector<RunValues> runs;
};

// Returns the groups in the order of their keys. The numbers 1 and 1.0 are one value.
std::vector<RunGroup> group_runs(std::span<const RunValues> runs, std::span<const Column> keys);

// Says whether the run has succeeded, or was imported and so can have no such status.
bool has_final_values(const RunValues& run);

// Returns those of the runs that count in a mean: those with final values, or all if the filter or
// a key names a status. `remarks` gets a line on those that are left out, and on imported ones.
std::vector<RunValues> runs_to_group(std::vector<RunValues> matching, const std::string& where,
                                     std::span<const Column> keys, const Catalog& catalog,
                                     std::vector<std::string>& remarks);

// Returns the config keys, seeds aside, in which the runs of any one group differ, and the code.
std::vector<std::string> keys_that_vary_within(std::span<const RunGroup> groups,
                                               const Catalog& catalog);

}  // namespace xrun::results
