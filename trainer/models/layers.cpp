#include "trainer/models/layers.hpp"

#include <fmt/format.h>

#include "xrun/error.hpp"

namespace xrun::trainer {

void require_images(const Data& data, std::string_view model) {
  if (data.input.size() != 3) {
    throw UsageError(
        fmt::format("model={} needs images, but this data has none; use model=mlp", model));
  }
}

torch::nn::Conv2d convolution(std::int64_t in, std::int64_t out, std::int64_t kernel,
                              std::int64_t stride) {
  torch::nn::Conv2d layer(
      torch::nn::Conv2dOptions(in, out, kernel).stride(stride).padding(kernel / 2).bias(false));
  layer->weight.set_data(layer->weight.to(layer->weight.options(), /*non_blocking=*/false,
                                          /*copy=*/true, at::MemoryFormat::ChannelsLast));
  return layer;
}

at::Tensor normalize(torch::nn::BatchNorm2d& norm, const at::Tensor& input) {
  if (input.numel() > input.size(1)) return norm(input);
  return at::batch_norm(input, norm->weight, norm->bias, norm->running_mean, norm->running_var,
                        /*training=*/false, /*momentum=*/0, norm->options.eps(),
                        /*cudnn_enabled=*/false);
}

}  // namespace xrun::trainer
