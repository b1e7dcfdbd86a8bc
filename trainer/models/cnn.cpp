#include <torch/nn/modules/linear.h>

#include "trainer/built_in.hpp"
#include "trainer/models/layers.hpp"
#include "xrun/trainer/models.hpp"

namespace xrun::trainer {
namespace {

// A 3x3 convolution, batch norm, 2x2 max pooling and ReLU.
class CnnStage final : public torch::nn::Module {
 public:
  CnnStage(std::int64_t in, std::int64_t out)
      : conv_(register_module("conv", convolution(in, out, 3))),
        norm_(register_module("bn", torch::nn::BatchNorm2d(out))) {}

  // ReLU and pooling commute, and this way round ReLU has a quarter of the work.
  at::Tensor forward(const at::Tensor& x) {
    return at::max_pool2d(normalize(norm_, conv_(x)), 2).relu();
  }

 private:
  torch::nn::Conv2d conv_;
  torch::nn::BatchNorm2d norm_;
};

class Cnn final : public Model {
 public:
  Cnn(const Settings& settings, const Data& data) : dropout_(settings.fraction("dropout")) {
    require_images(data, "cnn");
    const auto list = register_module("stages", std::make_shared<torch::nn::Module>());
    auto shape = data.input;
    for (const auto channels : settings.integers("channels", 1)) {
      stages_.push_back(list->register_module(std::to_string(stages_.size()),
                                              std::make_shared<CnnStage>(shape[0], channels)));
      shape = {channels, shape[1] / 2, shape[2] / 2};
    }
    if (element_count(shape) == 0) {
      settings.reject("channels", "shorter: each stage halves the image, and nothing is left");
    }
    const auto hidden = settings.integer("hidden", 1);
    fc1_ = register_module("fc1", torch::nn::Linear(element_count(shape), hidden));
    fc2_ = register_module("fc2", torch::nn::Linear(hidden, data.outputs()));
  }

  at::Tensor forward(const at::Tensor& input) override {
    auto x = input;
    for (const auto& stage : stages_) x = stage->forward(x);
    return fc2_(at::dropout(fc1_(x.flatten(1)).relu_(), dropout_, is_training()));
  }

 private:
  double dropout_;
  std::vector<std::shared_ptr<CnnStage>> stages_;
  torch::nn::Linear fc1_{nullptr};
  torch::nn::Linear fc2_{nullptr};
};

}  // namespace

std::shared_ptr<Model> make_cnn(const Settings& settings, const Data& data) {
  return std::make_shared<Cnn>(settings, data);
}

}  // namespace xrun::trainer
