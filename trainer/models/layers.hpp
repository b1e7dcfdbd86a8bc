#pragma once

#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/conv.h>

#include "xrun/trainer/dataset.hpp"

// What the convolutional models share.
namespace xrun::trainer {

// Throws unless the data's inputs are {channels, height, width}.
void require_images(const Data& data, std::string_view model);

// Padded to keep the size at stride 1, and without a bias, since a batch norm follows. Its weights
// are laid out channels last, in which oneDNN and cuDNN are fastest, and its output follows them.
torch::nn::Conv2d convolution(std::int64_t in, std::int64_t out, std::int64_t kernel,
                              std::int64_t stride = 1);

// Applies a batch norm. A rank's share of a last batch can be one value a channel, which has no
// variance; the running statistics then stand in.
at::Tensor normalize(torch::nn::BatchNorm2d& norm, const at::Tensor& input);

}  // namespace xrun::trainer
