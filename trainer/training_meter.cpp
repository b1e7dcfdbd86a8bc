#include "trainer/training_meter.hpp"

#include <fmt/format.h>

#include <cmath>

#include "trainer/stepper.hpp"
#include "xrun/error.hpp"

namespace xrun::trainer {

void require_finite_loss(std::string_view name, double loss, std::int64_t step) {
  if (std::isfinite(loss)) return;
  throw Error(fmt::format("{} is {} at step {}; lower lr, set trainer.clip_norm, or check the data",
                          name, std::isnan(loss) ? "NaN" : "infinite", step));
}

void TrainingMeter::add(at::Tensor outcome, std::int64_t step, std::int64_t samples) {
  unread_outcomes_.push_back(std::move(outcome));
  unread_steps_.push_back({step, samples});
}

void TrainingMeter::read() {
  if (unread_steps_.empty()) return;
  const auto outcomes = at::cat(unread_outcomes_).cpu();
  const auto* outcome = outcomes.const_data_ptr<float>();
  for (const auto& step : unread_steps_) {
    require_finite_loss("train/loss", outcome[Stepper::kLoss], step.number);
    loss_sum_ += outcome[Stepper::kLoss] * static_cast<double>(step.samples);
    samples_ += static_cast<double>(step.samples);
    stop_agreed_ |= outcome[Stepper::kStopVotes] > 0;
    outcome += Stepper::kOutcomes;
  }
  unread_outcomes_.clear();
  unread_steps_.clear();
}

Metrics TrainingMeter::take_metrics() {
  const auto now = std::chrono::steady_clock::now();
  const auto seconds = std::chrono::duration<double>(now - std::exchange(since_, now)).count();
  const auto samples = std::exchange(samples_, 0);
  return {{"train/loss", std::exchange(loss_sum_, 0) / samples},
          {"train/samples_per_second", samples / seconds}};
}

}  // namespace xrun::trainer
