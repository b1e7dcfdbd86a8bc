#include "trainer/gradient_exchange.hpp"

#include <torch/csrc/autograd/function_hook.h>
#include <torch/csrc/autograd/variable.h>

namespace xrun::trainer {

class GradientExchange::Hook final : public torch::autograd::PostAccumulateGradHook {
 public:
  Hook(GradientExchange& exchange, std::size_t bucket) : exchange_(exchange), bucket_(bucket) {}
  void operator()(const at::Tensor& /*parameter*/) override { exchange_.on_gradient(bucket_); }

 private:
  GradientExchange& exchange_;
  std::size_t bucket_;
};

GradientExchange::GradientExchange(Replica& replica, Group& group, double bucket_mb)
    : replica_(replica), group_(group) {
  const auto capacity = static_cast<std::int64_t>(bucket_mb * (1 << 20) / sizeof(float));
  const auto& parameters = replica.parameters();
  auto end = replica.gradients().numel();
  int members = 0;
  for (auto index = parameters.size(); index-- > 0;) {
    torch::autograd::impl::set_post_acc_grad_hooks(parameters[index].tensor,
                                                   std::make_unique<Hook>(*this, buckets_.size()));
    ++members;
    const auto begin = index == 0 ? 0 : parameters[index].offset;
    if (index == 0 || end - begin >= capacity) {
      buckets_.push_back({replica.gradients().slice(0, begin, end), std::exchange(members, 0)});
      end = begin;
    }
  }
}

GradientExchange::~GradientExchange() {
  for (const auto& parameter : replica_.parameters()) {
    torch::autograd::impl::set_post_acc_grad_hooks(parameter.tensor, nullptr);
  }
}

void GradientExchange::overlap_next_backward() {
  for (auto& bucket : buckets_) bucket.awaited = bucket.parameters;
  overlapping_ = true;
}

void GradientExchange::on_gradient(std::size_t bucket) {
  if (!overlapping_) return;
  --buckets_[bucket].awaited;
  while (sent_ + 1 < buckets_.size() && buckets_[sent_].awaited == 0) {
    group_.begin_sum(buckets_[sent_++].gradients);
  }
}

void GradientExchange::finish() {
  while (sent_ + 1 < buckets_.size()) group_.begin_sum(buckets_[sent_++].gradients);
  group_.sum(buckets_.back().gradients);
  sent_ = 0;
  overlapping_ = false;
}

}  // namespace xrun::trainer
