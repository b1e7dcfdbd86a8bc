#include <fmt/format.h>
#include <torch/nn/init.h>
#include <torch/nn/modules/linear.h>

#include <array>

#include "trainer/built_in.hpp"
#include "trainer/models/layers.hpp"
#include "xrun/trainer/models.hpp"

// He, Zhang, Ren and Sun, "Deep Residual Learning for Image Recognition" (2015), with a
// bottleneck's stride on its 3x3 convolution, as torchvision has it.
namespace xrun::trainer {
namespace {

struct ConvShape {
  std::int64_t out;
  std::int64_t kernel;
  std::int64_t stride;
};

// A convolution and its batch norm, which are registered with `owner`.
class ConvNorm {
 public:
  ConvNorm(torch::nn::Module& owner, const std::string& conv_name, const std::string& norm_name,
           std::int64_t in, ConvShape shape)
      : conv_(owner.register_module(conv_name,
                                    convolution(in, shape.out, shape.kernel, shape.stride))),
        norm_(owner.register_module(norm_name, torch::nn::BatchNorm2d(shape.out))) {
    torch::nn::init::kaiming_normal_(conv_->weight, 0, torch::kFanOut, torch::kReLU);
  }

  at::Tensor operator()(const at::Tensor& x) { return normalize(norm_, conv_(x)); }

 private:
  torch::nn::Conv2d conv_;
  torch::nn::BatchNorm2d norm_;
};

class ResidualBlock final : public torch::nn::Module {
 public:
  ResidualBlock(std::int64_t in, const std::vector<ConvShape>& shapes) {
    auto channels = in;
    std::int64_t stride = 1;
    for (const auto& shape : shapes) {
      const auto number = layers_.size() + 1;
      layers_.emplace_back(*this, fmt::format("conv{}", number), fmt::format("bn{}", number),
                           std::exchange(channels, shape.out), shape);
      stride *= shape.stride;
    }
    if (stride != 1 || channels != in) {
      downsample_.emplace(*register_module("downsample", std::make_shared<torch::nn::Module>()),
                          "0", "1", in, ConvShape{channels, 1, stride});
    }
  }

  at::Tensor forward(const at::Tensor& input) {
    auto x = layers_.front()(input);
    for (auto& layer : std::span(layers_).subspan(1)) x = layer(x.relu_());
    return x.add_(downsample_ ? (*downsample_)(input) : input).relu_();
  }

 private:
  std::vector<ConvNorm> layers_;
  std::optional<ConvNorm> downsample_;
};

using BlockPlan = std::vector<ConvShape> (*)(std::int64_t width, std::int64_t stride);

std::vector<ConvShape> basic_block(std::int64_t width, std::int64_t stride) {
  return {{width, 3, stride}, {width, 3, 1}};
}

std::vector<ConvShape> bottleneck_block(std::int64_t width, std::int64_t stride) {
  return {{width, 1, 1}, {width, 3, stride}, {4 * width, 1, 1}};
}

class ResNet final : public Model {
 public:
  ResNet(const Data& data, BlockPlan plan, const std::array<int, 4>& depths)
      : stem_(*this, "conv1", "bn1", data.input[0], {kStemWidth, 7, 2}) {
    auto channels = kStemWidth;
    for (int stage = 0; stage < std::ssize(depths); ++stage) {
      const auto layer =
          register_module(fmt::format("layer{}", stage + 1), std::make_shared<torch::nn::Module>());
      for (int index = 0; index < depths[stage]; ++index) {
        const auto shapes = plan(kStemWidth << stage, stage > 0 && index == 0 ? 2 : 1);
        blocks_.push_back(layer->register_module(
            std::to_string(index), std::make_shared<ResidualBlock>(channels, shapes)));
        channels = shapes.back().out;
      }
    }
    fc_ = register_module("fc", torch::nn::Linear(channels, data.outputs()));
  }

  at::Tensor forward(const at::Tensor& input) override {
    auto x = at::max_pool2d(stem_(input).relu_(), /*kernel_size=*/3, /*stride=*/2, /*padding=*/1);
    for (const auto& block : blocks_) x = block->forward(x);
    return fc_(at::adaptive_avg_pool2d(x, {1, 1}).flatten(1));
  }

 private:
  static constexpr std::int64_t kStemWidth = 64;

  ConvNorm stem_;
  std::vector<std::shared_ptr<ResidualBlock>> blocks_;
  torch::nn::Linear fc_{nullptr};
};

}  // namespace

std::shared_ptr<Model> make_resnet18(const Settings& /*settings*/, const Data& data) {
  require_images(data, "resnet18");
  return std::make_shared<ResNet>(data, basic_block, std::array{2, 2, 2, 2});
}

std::shared_ptr<Model> make_resnet50(const Settings& /*settings*/, const Data& data) {
  require_images(data, "resnet50");
  return std::make_shared<ResNet>(data, bottleneck_block, std::array{3, 4, 6, 3});
}

}  // namespace xrun::trainer
