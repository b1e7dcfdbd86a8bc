#include "xrun/trainer/optimizer.hpp"

#include <ATen/ATen.h>

#include "trainer/built_in.hpp"

// These call the kernels behind Python's `fused=True`, which make one pass over memory.
namespace xrun::trainer {
namespace {

class Sgd final : public Optimizer {
 public:
  Sgd(const Settings& settings, Replica& replica)
      : replica_(replica),
        momentum_(settings.fraction("momentum")),
        weight_decay_(settings.number("weight_decay")),
        nesterov_(settings.flag("nesterov")) {
    if (momentum_ > 0) velocity_.push_back(at::zeros_like(replica.weights()));
  }

  void update(double lr, std::int64_t /*step*/) override {
    // Without dampening, a velocity of zero makes the first step like any other.
    at::_fused_sgd_(replica_.weights(), replica_.gradients(), velocity_, weight_decay_, momentum_,
                    lr, /*dampening=*/0, nesterov_, /*maximize=*/false, /*is_first_step=*/false);
  }

  NamedTensors state() const override {
    return velocity_.empty() ? NamedTensors() : NamedTensors{{"momentum_buffer", velocity_[0]}};
  }

 private:
  Replica& replica_;
  double momentum_;
  double weight_decay_;
  bool nesterov_;
  std::vector<at::Tensor> velocity_;  // empty without momentum
};

template <class Kernel>
class Adam final : public Optimizer {
 public:
  Adam(const Settings& settings, Replica& replica)
      : replica_(replica),
        beta1_(settings.fraction("beta1")),
        beta2_(settings.fraction("beta2")),
        eps_(settings.number("eps")),
        weight_decay_(settings.number("weight_decay")),
        mean_(at::zeros_like(replica.weights())),
        mean_square_(at::zeros_like(replica.weights())),
        step_(replica.weights().new_zeros({})) {}

  void update(double lr, std::int64_t step) override {
    step_.fill_(step);
    Kernel::call(replica_.weights(), replica_.gradients(), mean_, mean_square_,
                 /*max_exp_avg_sqs=*/{}, step_, lr, beta1_, beta2_, weight_decay_, eps_,
                 /*amsgrad=*/false, /*maximize=*/false, /*grad_scale=*/{}, /*found_inf=*/{});
  }

  NamedTensors state() const override { return {{"exp_avg", mean_}, {"exp_avg_sq", mean_square_}}; }

 private:
  Replica& replica_;
  double beta1_;
  double beta2_;
  double eps_;
  double weight_decay_;
  at::Tensor mean_;
  at::Tensor mean_square_;
  at::Tensor step_;
};

}  // namespace

std::unique_ptr<Optimizer> make_sgd(const Settings& settings, Replica& replica) {
  return std::make_unique<Sgd>(settings, replica);
}

std::unique_ptr<Optimizer> make_adam(const Settings& settings, Replica& replica) {
  return std::make_unique<Adam<at::_ops::_fused_adam_>>(settings, replica);
}

std::unique_ptr<Optimizer> make_adamw(const Settings& settings, Replica& replica) {
  return std::make_unique<Adam<at::_ops::_fused_adamw_>>(settings, replica);
}

}  // namespace xrun::trainer
