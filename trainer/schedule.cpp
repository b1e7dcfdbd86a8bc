#include <algorithm>
#include <cmath>
#include <numbers>

#include "trainer/built_in.hpp"

namespace xrun::trainer {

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

}  // namespace xrun::trainer
