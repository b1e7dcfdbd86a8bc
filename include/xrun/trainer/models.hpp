#pragma once

#include <torch/nn/module.h>

#include "xrun/trainer/dataset.hpp"
#include "xrun/trainer/settings.hpp"

namespace xrun::trainer {

// A network that turns a batch of inputs into Data::outputs() numbers for each.
class Model : public torch::nn::Module {
 public:
  virtual at::Tensor forward(const at::Tensor& input) = 0;
};

}  // namespace xrun::trainer
