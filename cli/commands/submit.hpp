#pragma once

#include "cli/arguments.hpp"
#include "runner/sweep/plan.hpp"

namespace xrun::cli {

// The flags of every command that starts a new sweep.
struct SubmitOptions {
  bool dry_run = false;
  bool detach = false;
  bool fail_fast = false;

  void declare(Arguments& arguments);
};

// Carries out the command for a task whose program is fixed: it parses, composes, submits and
// follows.
int submit_task(Arguments& arguments, const runner::Task& task);

// Shows or runs a plan, and returns the exit status.
int carry_out(runner::Plan& plan, const SubmitOptions& options);

}  // namespace xrun::cli
