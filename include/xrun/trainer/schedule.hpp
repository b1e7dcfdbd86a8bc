#pragma once

#include <cstdint>
#include <functional>

namespace xrun::trainer {

// How long a run is, in optimizer steps.
struct Duration {
  std::int64_t steps_per_epoch;
  std::int64_t steps;
};

// The factor on the learning rate, given the number of steps already taken.
using Schedule = std::function<double(std::int64_t step)>;

}  // namespace xrun::trainer
