#pragma once

#include <string>

#include "base/terminal.hpp"
#include "results/run.hpp"
#include "xrun/job/layout.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::cli {

// Renders one run for `xrun show`. What the database does not hold is read from the run's files.
std::string render_run(const results::Run& run, const job::SweepDir& sweep, const Screen& screen);

// Returns the start of the commit, and says if there were uncommitted changes.
std::string describe_code(const job::Code& code);

}  // namespace xrun::cli
