#pragma once

#include <string>
#include <vector>

#include "base/terminal.hpp"
#include "results/database.hpp"
#include "xrun/job/spec.hpp"

// How `xrun show` gives a run's parent and its children.
namespace xrun::cli {

// Returns SWEEP/INDEX, with the name that the user has given to the sweep if it has one.
std::string given_name(const results::Run& run);

std::string describe_parent(results::RunDatabase& database, const job::ParentLink& parent);
// These two return nothing if there is nothing to tell.
std::string render_children(results::RunDatabase& database, const results::Run& run,
                            const Screen& screen);
// For the runs of one sweep: its name, and the sweeps that their parents and children are in.
std::string render_family(results::RunDatabase& database, const std::vector<results::Run>& runs,
                          const Screen& screen);

}  // namespace xrun::cli
