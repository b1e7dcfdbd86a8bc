#pragma once

#include <functional>

#include "xrun/config/composer.hpp"
#include "xrun/rank.hpp"

namespace xrun {

// Makes a program a whole xrun app. Its command line takes overrides, -m and the other flags of
// `xrun run`, or a command such as `ls` or `resume`. `task` runs in a fresh process on each rank of
// each job, and fails the job by throwing.
//
// Return its result from main(), and do nothing before it that only the submitter should do: the
// program is also started as its jobs' supervisors and workers.
int main(int argc, const char* const* argv, const std::function<void(const Rank&)>& task,
         const config::Tree& tree = {.optional = true});

}  // namespace xrun
