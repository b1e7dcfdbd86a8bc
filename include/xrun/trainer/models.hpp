#pragma once

#include <torch/nn/module.h>

#include <memory>

#include "xrun/trainer/dataset.hpp"
#include "xrun/trainer/settings.hpp"

namespace xrun::trainer {

// A network that turns a batch of inputs into Data::outputs() numbers for each.
class Model : public torch::nn::Module {
 public:
  virtual at::Tensor forward(const at::Tensor& input) = 0;
};

std::shared_ptr<Model> make_mlp(const Settings& settings, const Data& data);
std::shared_ptr<Model> make_cnn(const Settings& settings, const Data& data);
// With torchvision's layers, names and initialisation.
std::shared_ptr<Model> make_resnet18(const Settings& settings, const Data& data);
std::shared_ptr<Model> make_resnet50(const Settings& settings, const Data& data);
std::shared_ptr<Model> load_torchscript(const Settings& settings, const Data& data);

}  // namespace xrun::trainer
