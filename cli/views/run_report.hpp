#pragma once

#include <string>

#include "base/terminal.hpp"
#include "results/run.hpp"
#include "xrun/job/layout.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::cli {

// All that `xrun show` tells of one run. What the database does not hold is read from its files.
std::string render_run(const results::Run& run, const job::SweepDir& sweep, const Screen& screen);

// "3f2a91c07be4", with a word on uncommitted changes.
std::string describe_code(const job::Code& code);

}  // namespace xrun::cli
