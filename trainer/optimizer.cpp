#include "xrun/trainer/optimizer.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "trainer/built_in.hpp"

namespace xrun::trainer {
namespace {

// The optimizers call the kernels behind Python's `fused=True`, which make one pass over memory.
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

// Each schedule begins with this linear rise over `warmup_steps`.
Schedule constant_schedule(const Settings& settings, const Duration& /*duration*/) {
  return [warmup = static_cast<double>(settings.integer("warmup_steps", 0))](std::int64_t step) {
    return warmup == 0 ? 1 : std::min(1.0, static_cast<double>(step + 1) / warmup);
  };
}

Schedule step_schedule(const Settings& settings, const Duration& duration) {
  return [warmup = constant_schedule(settings, duration), gamma = settings.number("gamma"),
          period = settings.integer("every_epochs", 1), duration](std::int64_t step) {
    const auto drops = step / duration.steps_per_epoch / period;
    return warmup(step) * std::pow(gamma, drops);
  };
}

Schedule cosine_schedule(const Settings& settings, const Duration& duration) {
  return [warmup = constant_schedule(settings, duration), floor = settings.fraction("final"),
          start = settings.integer("warmup_steps", 0), duration](std::int64_t step) {
    if (step < start) return warmup(step);
    const auto done = static_cast<double>(step - start) /
                      static_cast<double>(std::max<std::int64_t>(1, duration.steps - start));
    return floor + (1 - floor) * (1 + std::cos(std::numbers::pi * done)) / 2;
  };
}

}  // namespace

void add_optimizers_and_schedules(Catalog& catalog) {
  catalog.optimizers.add("sgd", construct<Sgd>);
  catalog.optimizers.add("adam", construct<Adam<at::_ops::_fused_adam_>>);
  catalog.optimizers.add("adamw", construct<Adam<at::_ops::_fused_adamw_>>);
  catalog.schedules.add("constant", constant_schedule);
  catalog.schedules.add("step", step_schedule);
  catalog.schedules.add("cosine", cosine_schedule);
}

}  // namespace xrun::trainer
