#include "trainer/stepper.hpp"

#include <ATen/autocast_mode.h>
#include <fmt/format.h>
#include <torch/csrc/autograd/function_hook.h>
#include <torch/csrc/autograd/variable.h>

#include <boost/scope/scope_exit.hpp>
#include <mutex>

#include "trainer/supervision.hpp"
#include "xrun/error.hpp"

namespace xrun::trainer {
namespace {

// Calls Task::score() at the run's precision.
Scores score_batch(Task& task, const Batch& batch, bool bf16) {
  const auto device = batch.input.device().type();
  if (bf16) {
    at::autocast::set_autocast_dtype(device, at::kBFloat16);
    at::autocast::set_autocast_enabled(device, true);
  }
  const auto end_autocast = [device] {
    at::autocast::set_autocast_enabled(device, false);
    at::autocast::clear_cache();  // it holds copies of weights that are about to change
  };
  const boost::scope::scope_exit guard(end_autocast, /*active=*/bf16);
  auto scores = task.score(batch);
  if (!scores.contains("loss")) throw Error("the task's scores must include \"loss\"");
  for (auto& [name, score] : scores) {
    if (score.numel() != 1) throw Error("the task's score \"" + name + "\" must be one number");
    if (score.dim() > 0) score = score.squeeze();
  }
  heartbeat();
  return scores;
}

}  // namespace

// Sums a replica's gradients over all ranks, in buckets. A bucket leaves as soon as the backward
// pass has filled it, but always in the same order, so ranks agree even if their passes differ.
class GradientExchange {
 public:
  GradientExchange(Replica& replica, Group& group, double bucket_mb)
      : replica_(replica), group_(group) {
    const auto capacity = static_cast<std::int64_t>(bucket_mb * (1 << 20) / sizeof(float));
    const auto& parameters = replica.parameters();
    auto end = replica.gradients().numel();
    int members = 0;
    for (auto index = parameters.size(); index-- > 0;) {
      torch::autograd::impl::set_post_acc_grad_hooks(
          parameters[index].tensor, std::make_unique<Hook>(*this, buckets_.size()));
      ++members;
      const auto begin = index == 0 ? 0 : parameters[index].offset;
      if (index == 0 || end - begin >= capacity) {
        buckets_.push_back({replica.gradients().slice(0, begin, end), std::exchange(members, 0)});
        end = begin;
      }
    }
  }

  ~GradientExchange() {
    for (const auto& parameter : replica_.parameters()) {
      torch::autograd::impl::set_post_acc_grad_hooks(parameter.tensor, nullptr);
    }
  }

  GradientExchange(const GradientExchange&) = delete;
  GradientExchange& operator=(const GradientExchange&) = delete;

  // Call this before a step's last backward pass, so that buckets are sent while it runs.
  void overlap_next_backward() {
    for (auto& bucket : buckets_) bucket.awaited = bucket.parameters;
    overlapping_ = true;
  }

  // Collective: sums the unsent buckets, and waits for all. The replica's spare elements are sent
  // here, never earlier. A rank that ran no backward pass calls it too.
  void finish() {
    while (sent_ + 1 < buckets_.size()) group_.begin_sum(buckets_[sent_++].gradients);
    group_.sum(buckets_.back().gradients);
    sent_ = 0;
    overlapping_ = false;
  }

 private:
  struct Bucket {
    at::Tensor gradients;
    int parameters = 0;
    int awaited = 0;
  };

  class Hook final : public torch::autograd::PostAccumulateGradHook {
   public:
    Hook(GradientExchange& exchange, std::size_t bucket) : exchange_(exchange), bucket_(bucket) {}
    void operator()(const at::Tensor& /*parameter*/) override { exchange_.on_gradient(bucket_); }

   private:
    GradientExchange& exchange_;
    std::size_t bucket_;
  };

  void on_gradient(std::size_t bucket) {
    if (!overlapping_) return;
    --buckets_[bucket].awaited;
    while (sent_ + 1 < buckets_.size() && buckets_[sent_].awaited == 0) {
      group_.begin_sum(buckets_[sent_++].gradients);
    }
  }

  Replica& replica_;
  Group& group_;
  std::vector<Bucket> buckets_;  // from the model's last parameters to its first
  std::size_t sent_ = 0;
  bool overlapping_ = false;
};

Stepper::Stepper(const Options& options, Task& task, Replica& replica, Optimizer& optimizer,
                 Group& group)
    : options_(options),
      task_(task),
      replica_(replica),
      optimizer_(optimizer),
      group_(group),
      exchange_(std::make_unique<GradientExchange>(replica, group, options.bucket_mb)),
      outcome_(replica.gradients().narrow(0, 0, kOutcomes)),
      loss_(outcome_[kLoss]),
      stop_votes_(outcome_[kStopVotes]) {}

Stepper::~Stepper() = default;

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
    if (left == 1) exchange_->overlap_next_backward();
    loss.backward(at::full_like(loss, weight));
    samples_ += batch.size;
  }
  if (stop_requested()) stop_votes_.fill_(1);
  exchange_->finish();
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

std::optional<Metrics> evaluate(Task& task, Loader& loader, Group& group, bool bf16,
                                std::string_view prefix) {
  const at::NoGradGuard no_grad;
  task.model().eval();
  const auto samples = static_cast<double>(loader.samples_in_next(loader.batches_left()));
  Scores sums;
  while (loader.batches_left() > 0 && !stop_requested()) {
    const auto batch = loader.next();
    if (batch.size == 0) continue;
    for (const auto& [name, score] : score_batch(task, batch, bf16)) {
      const auto part = score.to(at::kDouble) * batch.size;
      sums[name] = sums.contains(name) ? sums[name] + part : part;
    }
  }

  // Rank 0 always has samples, so it knows the names; another rank may have had none.
  config::Value::List own_names;
  for (const auto& entry : sums) own_names.emplace_back(entry.first);
  const auto names = group.broadcast_value(config::Value(std::move(own_names)));
  std::vector<double> totals;
  for (const auto& name : names.as_list()) {
    const auto sum = sums.find(name.as_string());
    totals.push_back(sum == sums.end() ? 0 : sum->second.item<double>());
  }
  totals.push_back(loader.batches_left() > 0 ? 1 : 0);
  totals = group.sum_numbers(std::move(totals));
  if (totals.back() > 0) return std::nullopt;

  Metrics metrics;
  for (auto total = totals.begin(); const auto& name : names.as_list()) {
    metrics[fmt::format("{}/{}", prefix, name.as_string())] = *total++ / samples;
  }
  return metrics;
}

}  // namespace xrun::trainer
