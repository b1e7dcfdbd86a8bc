#include <torch/nn/modules/linear.h>

#include "trainer/built_in.hpp"
#include "xrun/trainer/models.hpp"

namespace xrun::trainer {
namespace {

class Mlp final : public Model {
 public:
  Mlp(const Settings& settings, const Data& data) : dropout_(settings.fraction("dropout")) {
    const auto list = register_module("layers", std::make_shared<torch::nn::Module>());
    auto widths = settings.integers("hidden", 1);
    widths.push_back(data.outputs());
    for (auto in = element_count(data.input); const auto out : widths) {
      layers_.emplace_back(list->register_module(std::to_string(layers_.size()),
                                                 torch::nn::Linear(std::exchange(in, out), out)));
    }
  }

  at::Tensor forward(const at::Tensor& input) override {
    auto x = layers_.front()(input.flatten(1));
    for (auto& layer : std::span(layers_).subspan(1)) {
      x = layer(at::dropout(x.relu_(), dropout_, is_training()));
    }
    return x;
  }

 private:
  double dropout_;
  std::vector<torch::nn::Linear> layers_;
};

}  // namespace

std::shared_ptr<Model> make_mlp(const Settings& settings, const Data& data) {
  return std::make_shared<Mlp>(settings, data);
}

}  // namespace xrun::trainer
