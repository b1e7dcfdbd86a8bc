#pragma once

#include "xrun/trainer/catalog.hpp"

namespace xrun::trainer {

// All of a training program's main(): joins the other ranks, fits, tests and reports. It ends the
// process with status 0, 1 after a failure, 2 for a bad config, or 143 when stopped.
[[noreturn]] void run_program(const Catalog& catalog);

}  // namespace xrun::trainer
