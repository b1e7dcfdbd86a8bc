// The built-in models: a multilayer perceptron, a small convolutional network, two ResNets, and a
// TorchScript file.

#include "xrun/trainer/models.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/serialization/import.h>
#include <torch/nn/init.h>
#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/conv.h>
#include <torch/nn/modules/linear.h>

#include <algorithm>
#include <array>

#include "base/files.hpp"
#include "trainer/built_in.hpp"
#include "trainer/fused_stage.hpp"
#include "trainer/rank_process.hpp"
#include "xrun/error.hpp"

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

// Throws unless the data's inputs are {channels, height, width}.
void require_images(const Data& data, std::string_view model) {
  if (data.input.size() != 3) {
    throw UsageError(
        fmt::format("model={} needs images, but this data has none; use model=mlp", model));
  }
}

// Padded to keep the size at stride 1, and without a bias, since a batch norm follows. Its weights
// are laid out channels last, in which oneDNN and cuDNN are fastest, and its output follows them.
torch::nn::Conv2d convolution(std::int64_t in, std::int64_t out, std::int64_t kernel,
                              std::int64_t stride = 1) {
  torch::nn::Conv2d layer(
      torch::nn::Conv2dOptions(in, out, kernel).stride(stride).padding(kernel / 2).bias(false));
  layer->weight.set_data(layer->weight.to(layer->weight.options(), /*non_blocking=*/false,
                                          /*copy=*/true, at::MemoryFormat::ChannelsLast));
  return layer;
}

// Applies a batch norm. A rank's share of a last batch can be one value a channel, which has no
// variance; the running statistics then stand in.
at::Tensor normalize(torch::nn::BatchNorm2d& norm, const at::Tensor& input) {
  if (input.numel() > input.size(1)) return norm(input);
  return at::batch_norm(input, norm->weight, norm->bias, norm->running_mean, norm->running_var,
                        /*training=*/false, /*momentum=*/0, norm->options.eps(),
                        /*cudnn_enabled=*/false);
}

// A 3x3 convolution, batch norm, 2x2 max pooling and ReLU.
class CnnStage final : public torch::nn::Module {
 public:
  CnnStage(std::int64_t in, std::int64_t out)
      : conv_(register_module("conv", convolution(in, out, 3))),
        norm_(register_module("bn", torch::nn::BatchNorm2d(out))) {}

  // ReLU and pooling commute, and this way round ReLU has a quarter of the work.
  at::Tensor forward(const at::Tensor& input) {
    const auto x = conv_(input);
    if (can_fuse_stage(norm_, x)) return norm_pool_relu(norm_, x);
    return at::max_pool2d(normalize(norm_, x), 2).relu();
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

  at::Tensor operator()(const at::Tensor& x) { return normalize(norm_, convolve(x)); }

 private:
  // In the last stage of a small image the output is one pixel, and most weights meet only padding.
  at::Tensor convolve(const at::Tensor& x) {
    const auto kernel = conv_->weight.size(2);
    const auto padding = kernel / 2;
    const auto side = std::max(x.size(2), x.size(3));
    const bool is_one_pixel = side <= conv_->options.stride()->front() && side <= kernel - padding;
    if (!is_one_pixel || kernel == 1 || !x.is_cpu() || !conv_->weight.grad().defined())
      return conv_(x);
    const auto part_of = [&](const at::Tensor& all) {
      return all.detach().narrow(2, padding, x.size(2)).narrow(3, padding, x.size(3));
    };
    // Autograd would pad this part's gradient with zeros, which takes as long as the part saves.
    const auto used =
        part_of(conv_->weight).contiguous(at::MemoryFormat::ChannelsLast).requires_grad_();
    used.register_hook(
        [sum = part_of(conv_->weight.grad())](const at::Tensor& gradient) { sum.add_(gradient); });
    return at::conv2d(x, used);
  }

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

// He, Zhang, Ren and Sun, "Deep Residual Learning for Image Recognition" (2015), with a
// bottleneck's stride on its 3x3 convolution, as torchvision has it.
// The layers' names and initialisation are torchvision's too.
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

// Registers the script's own tensors, under the same names, in a tree of ordinary modules.
void mirror(const torch::jit::Module& script, torch::nn::Module& module) {
  for (const auto& [name, tensor] : script.named_parameters(/*recurse=*/false)) {
    module.register_parameter(name, tensor, tensor.requires_grad());
  }
  for (const auto& [name, tensor] : script.named_buffers(/*recurse=*/false)) {
    module.register_buffer(name, tensor);
  }
  for (const auto& [name, child] : script.named_children()) {
    mirror(child, *module.register_module(name, std::make_shared<torch::nn::Module>()));
  }
}

class ScriptedModel final : public Model {
 public:
  explicit ScriptedModel(torch::jit::Module script) : script_(std::move(script)) {
    mirror(script_, *this);
  }

  void train(bool on) override {
    Model::train(on);
    script_.train(on);
  }

  at::Tensor forward(const at::Tensor& input) override {
    // The optimizer rewrites a graph after its first runs. A resumed job would then compute its
    // first steps differently from one that never stopped.
    const torch::jit::GraphOptimizerEnabledGuard as_written(false);
    const auto output = script_.forward({input});
    if (!output.isTensor()) {
      throw UsageError(fmt::format("the TorchScript model returns a {}, but must return one tensor",
                                   output.tagKind()));
    }
    return output.toTensor();
  }

 private:
  torch::jit::Module script_;
};

std::shared_ptr<Model> load_torchscript(const Settings& settings, const Data& /*data*/) {
  const auto path = settings.path("path");
  open_file(path, O_RDONLY);  // for a clear error if it cannot be read
  try {
    // Module::to() would miss the tensors that are neither parameters nor buffers.
    return std::make_shared<ScriptedModel>(torch::jit::load(path.string(), own_device()));
  } catch (const c10::Error& error) {
    const std::string_view reason = error.what_without_backtrace();
    throw UsageError(fmt::format(
        "{} is no TorchScript model ({}); write one with torch.jit.script(model).save(PATH)",
        path.string(), reason.substr(0, reason.find_first_of(".\n"))));
  }
}

}  // namespace

void add_models(Catalog& catalog) {
  catalog.models.add("mlp", construct<Mlp>);
  catalog.models.add("cnn", construct<Cnn>);
  catalog.models.add("resnet18", [](const Settings& /*settings*/, const Data& data) {
    require_images(data, "resnet18");
    return std::make_shared<ResNet>(data, basic_block, std::array{2, 2, 2, 2});
  });
  catalog.models.add("resnet50", [](const Settings& /*settings*/, const Data& data) {
    require_images(data, "resnet50");
    return std::make_shared<ResNet>(data, bottleneck_block, std::array{3, 4, 6, 3});
  });
  catalog.models.add("torchscript", load_torchscript);
}

}  // namespace xrun::trainer
