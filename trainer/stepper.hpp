#pragma once

#include "trainer/data/loader.hpp"
#include "trainer/distributed/group.hpp"
#include "trainer/metrics_log.hpp"
#include "trainer/options.hpp"
#include "xrun/trainer/optimizer.hpp"
#include "xrun/trainer/task.hpp"

// Runs a task on batches, to train its model or to evaluate it.
namespace xrun::trainer {

class GradientExchange;

// Takes optimizer steps, together with the other ranks. Nothing in it waits for a GPU.
class Stepper {
 public:
  // The elements of the tensor that take() returns.
  enum Outcome { kLoss, kStopVotes, kOutcomes };

  Stepper(const Options& options, Task& task, Replica& replica, Optimizer& optimizer, Group& group);
  ~Stepper();

  // Collective: takes step number `step`, counted from 0, on the loader's next batches. Returns the
  // step's mean loss and the number of ranks that were asked to stop, the same on every rank.
  at::Tensor take(Loader& loader, std::int64_t step, double lr);
  // How many samples this rank has trained on.
  std::int64_t samples() const { return samples_; }

 private:
  void seed_generator(std::int64_t step) const;
  void clip();

  const Options& options_;
  Task& task_;
  Replica& replica_;
  Optimizer& optimizer_;
  Group& group_;
  std::unique_ptr<GradientExchange> exchange_;
  at::Tensor outcome_;  // these three are views of the gradients' spare elements
  at::Tensor loss_;
  at::Tensor stop_votes_;
  std::int64_t samples_ = 0;
};

// Collective: returns the task's scores as PREFIX/NAME, averaged over the samples of all ranks'
// loaders. If one rank was asked to stop, it returns nothing on every rank.
std::optional<Metrics> evaluate(Task& task, Loader& loader, Group& group, bool bf16,
                                std::string_view prefix);

}  // namespace xrun::trainer
