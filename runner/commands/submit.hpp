#pragma once

#include "runner/arguments.hpp"
#include "runner/sweep/plan.hpp"

namespace xrun::runner {

// The flags of every command that starts a new sweep.
struct SubmitOptions {
  bool dry_run = false;
  bool detach = false;
  bool fail_fast = false;

  void declare(Arguments& arguments);
};

// Shows or runs a plan, and returns the exit status.
int carry_out(Plan& plan, const SubmitOptions& options);

}  // namespace xrun::runner
