#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

namespace xrun::trainer {

// A rank's share of a batch, on its device.
struct Batch {
  std::int64_t size = 0;
  at::Tensor input;   // float32 [size, Data::input...]
  at::Tensor target;  // int64 [size] with classes, and otherwise float32 [size, Data::targets]
};

}  // namespace xrun::trainer
