#include "trainer/stepper.hpp"

#include <ATen/autocast_mode.h>

#include <mutex>

#include "trainer/supervision.hpp"
#include "xrun/error.hpp"

namespace xrun::trainer {
namespace {

class Bf16Autocast {
 public:
  explicit Bf16Autocast(at::DeviceType device) : device_(device) {
    at::autocast::set_autocast_dtype(device_, at::kBFloat16);
    at::autocast::set_autocast_enabled(device_, true);
  }
  ~Bf16Autocast() {
    at::autocast::set_autocast_enabled(device_, false);
    at::autocast::clear_cache();  // it holds copies of weights that are about to change
  }
  Bf16Autocast(const Bf16Autocast&) = delete;
  Bf16Autocast& operator=(const Bf16Autocast&) = delete;

 private:
  at::DeviceType device_;
};

}  // namespace

Scores score_batch(Task& task, const Batch& batch, bool bf16) {
  std::optional<Bf16Autocast> autocast;
  if (bf16) autocast.emplace(batch.input.device().type());
  auto scores = task.score(batch);
  if (!scores.contains("loss")) throw Error("the task's scores must include \"loss\"");
  for (auto& [name, score] : scores) {
    if (score.numel() != 1) throw Error("the task's score \"" + name + "\" must be one number");
    if (score.dim() > 0) score = score.squeeze();
  }
  heartbeat();
  return scores;
}

Stepper::Stepper(const Options& options, Task& task, Replica& replica, Optimizer& optimizer,
                 Group& group)
    : options_(options),
      task_(task),
      replica_(replica),
      optimizer_(optimizer),
      group_(group),
      exchange_(replica, group, options.bucket_mb),
      outcome_(replica.gradients().narrow(0, 0, kOutcomes)),
      loss_(outcome_[kLoss]),
      stop_votes_(outcome_[kStopVotes]) {}

at::Tensor Stepper::take(Loader& loader, std::int64_t step, double lr) {
  seed_generator(step);
  replica_.gradients().zero_();
  const auto batches = std::min(options_.accumulate, loader.batches_left());
  const auto step_size = static_cast<double>(loader.samples_in_next(batches));
  for (auto left = batches; left > 0; --left) {
    const auto batch = loader.next();
    if (batch.size == 0) continue;
    // Weighted by its samples, the sum over ranks is the gradient of the whole step's mean loss,
    // however unevenly the samples were dealt.
    const auto loss = score_batch(task_, batch, options_.bf16).at("loss");
    const auto weight = static_cast<double>(batch.size) / step_size;
    loss_.add_(loss.detach(), weight);
    if (left == 1) exchange_.overlap_next_backward();
    loss.backward(at::full_like(loss, weight));
    samples_ += batch.size;
  }
  if (stop_requested()) stop_votes_.fill_(1);
  exchange_.finish();
  auto outcome = outcome_.clone();
  outcome_.zero_();

  const at::NoGradGuard no_grad;
  if (options_.clip_norm > 0) clip();
  optimizer_.update(lr, step + 1);
  replica_.share_buffers(group_);
  heartbeat();
  return outcome;
}

void Stepper::seed_generator(std::int64_t step) const {
  auto generator = at::globalContext().defaultGenerator(outcome_.device());
  const std::scoped_lock lock(generator.mutex());
  generator.set_current_seed(
      Random(Random::Use::model, {options_.seed, step, group_.rank()}).next());
}

void Stepper::clip() {
  const auto& gradients = replica_.gradients();
  const auto scale = (options_.clip_norm / (gradients.norm() + 1e-6)).clamp_max(1).reshape({1});
  // A norm's last bits depend on the processor and the thread count, which nodes need not share.
  group_.broadcast(scale);
  gradients.mul_(scale);
}

}  // namespace xrun::trainer
