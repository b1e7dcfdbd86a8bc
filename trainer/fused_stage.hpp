#pragma once

#include <torch/nn/modules/batchnorm.h>

namespace xrun::trainer {

// Whether norm_pool_relu() takes this input, and is faster than libtorch's three kernels.
bool can_fuse_stage(const torch::nn::BatchNorm2d& norm, const at::Tensor& input);

// Computes relu(max_pool2d(norm(input), 2)) in training. Of the large input it reads each number
// twice and writes none, and backwards it reads and writes each once.
at::Tensor norm_pool_relu(torch::nn::BatchNorm2d& norm, const at::Tensor& input);

}  // namespace xrun::trainer
