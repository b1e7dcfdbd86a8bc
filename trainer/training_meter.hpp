#pragma once

#include <ATen/core/Tensor.h>

#include <chrono>
#include <vector>

#include "trainer/logging/metrics.hpp"

namespace xrun::trainer {

// Throws unless the loss called `name` is finite at that step.
void require_finite_loss(std::string_view name, double loss, std::int64_t step);

// Gathers the outcomes of steps. They stay on the device until read(), so that a GPU is waited for
// only when something is to be logged or saved.
class TrainingMeter {
 public:
  // `outcome` is from Stepper::take(), and `step` counts from 1.
  void add(at::Tensor outcome, std::int64_t step, std::int64_t samples);
  // Throws at the first loss that is not finite.
  void read();
  // Whether a step that was read had a vote to stop.
  bool stop_agreed() const { return stop_agreed_; }
  // The mean loss and the speed over the steps read since the last call.
  Metrics take_metrics();

 private:
  struct Step {
    std::int64_t number;
    std::int64_t samples;
  };

  std::vector<at::Tensor> unread_outcomes_;
  std::vector<Step> unread_steps_;
  double loss_sum_ = 0;
  double samples_ = 0;
  std::chrono::steady_clock::time_point since_ = std::chrono::steady_clock::now();
  bool stop_agreed_ = false;
};

}  // namespace xrun::trainer
