#pragma once

#include "xrun/trainer/replica.hpp"
#include "xrun/trainer/settings.hpp"

namespace xrun::trainer {

// Updates a replica's weights from its gradients.
class Optimizer {
 public:
  virtual ~Optimizer() = default;

  // `step` counts from 1.
  virtual void update(double lr, std::int64_t step) = 0;
  // All that it remembers between steps, as tensors laid out like Replica::weights(). The trainer
  // saves them, and overwrites them to resume.
  virtual NamedTensors state() const = 0;
};

}  // namespace xrun::trainer
