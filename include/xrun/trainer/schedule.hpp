#pragma once

#include <cstdint>
#include <functional>

#include "xrun/trainer/settings.hpp"

namespace xrun::trainer {

// How long a run is, in optimizer steps.
struct Duration {
  std::int64_t steps_per_epoch;
  std::int64_t steps;
};

// The factor on the learning rate, given the number of steps already taken.
using Schedule = std::function<double(std::int64_t step)>;

// Each begins with a linear rise over `warmup_steps`.
Schedule constant_schedule(const Settings& settings, const Duration& duration);
Schedule step_schedule(const Settings& settings, const Duration& duration);
Schedule cosine_schedule(const Settings& settings, const Duration& duration);

}  // namespace xrun::trainer
