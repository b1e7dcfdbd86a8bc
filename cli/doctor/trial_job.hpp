#pragma once

#include "cli/doctor/probes.hpp"
#include "runner/sweep/plan.hpp"

namespace xrun::cli::doctor {

struct TrialOptions {
  std::string backend;  // tcp, or a value of trainer.backend
  bool is_local = false;
  bool shares_files = true;
  int local_gpus = 0;  // how many the trainer can use on this machine
  Seconds timeout;
};

// The all-reduce, as a job like any other.
class TrialJob {
 public:
  // Fills in the settings that the user left open, and writes nothing. Throws a UsageError.
  TrialJob(config::Composition composition, TrialOptions options);

  // Runs it to its end, or cancels it after the timeout or a signal. Only a job that failed leaves
  // its sweep behind.
  Finding run();
  static Finding skipped(const std::string& reason);
  bool was_interrupted() const { return interrupted_; }

 private:
  job::DriverRecord drive(Fd lock, const launchers::Job& job);

  TrialOptions options_;
  std::optional<runner::Plan> plan_;
  bool interrupted_ = false;
  std::string lateness_;  // set once the timeout has passed
};

}  // namespace xrun::cli::doctor
