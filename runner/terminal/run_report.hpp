#pragma once

#include <string>

#include "runner/db/run.hpp"
#include "runner/terminal/style.hpp"
#include "xrun/job/layout.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::runner {

// All that `xrun show` tells of one run. What the database does not hold is read from its files.
std::string render_run(const Run& run, const job::SweepDir& sweep, const Screen& screen);

// The shell command that starts this job anew, from its stored config, as it would be typed here.
// The root is taken from `spec.dir`.
std::string repeat_command(const std::string& id, const job::SweepDir& sweep);

// "3f2a91c07be4", with a word on uncommitted changes.
std::string describe_code(const job::Code& code);

}  // namespace xrun::runner
