#include "trainer/fused_stage.hpp"

#include <ATen/Parallel.h>
#include <torch/csrc/autograd/custom_function.h>

#include <algorithm>
#include <utility>

namespace xrun::trainer {
namespace {

// Channels lie side by side in memory, and are worked on four at a time.
constexpr std::int64_t kLanes = 4;
using Lanes = float __attribute__((vector_size(kLanes * sizeof(float)), aligned(4), may_alias));
using Sums = double __attribute__((vector_size(kLanes * sizeof(double)), aligned(8), may_alias));

// A tensor with channels last, or one with a number for each channel.
struct Pixels {
  explicit Pixels(const at::Tensor& tensor)
      : data(reinterpret_cast<Lanes*>(tensor.data_ptr<float>())),
        groups(tensor.size(tensor.dim() == 1 ? 0 : 1) / kLanes) {}

  Lanes* operator[](std::int64_t pixel) const { return data + (pixel * groups); }

  Lanes* data;
  std::int64_t groups;
};

// Calls `visit` with each pooled pixel and the top left one of the four that it comes from.
template <class Visit>
void for_each_window(const at::Tensor& input, Visit visit) {
  const auto height = input.size(2);
  const auto width = input.size(3);
  for (std::int64_t image = 0, pooled = 0; image < input.size(0); ++image) {
    for (std::int64_t y = 0; y + 1 < height; y += 2) {
      for (std::int64_t x = 0; x + 1 < width; x += 2)
        visit(pooled++, ((image * height) + y) * width + x);
    }
  }
}

// Returns the mean and the biased variance of each channel. The sums are of the distances from the
// first pixel, and stay floats only within a short stretch.
std::pair<at::Tensor, at::Tensor> moments_of(const at::Tensor& input) {
  constexpr std::int64_t stretch = 64;
  const Pixels x(input);
  const auto count = input.numel() / input.size(1);
  const auto totals = at::zeros({2, input.size(1)}, at::kDouble);
  auto* sums = reinterpret_cast<Sums*>(totals.data_ptr<double>());
  for (std::int64_t first = 0; first < count; first += stretch) {
    for (std::int64_t group = 0; group < x.groups; ++group) {
      Lanes sum{};
      Lanes squares{};
      for (auto pixel = first; pixel < std::min(first + stretch, count); ++pixel) {
        const Lanes distance = x[pixel][group] - x[0][group];
        sum += distance;
        squares += distance * distance;
      }
      sums[group] += __builtin_convertvector(sum, Sums);
      sums[x.groups + group] += __builtin_convertvector(squares, Sums);
    }
  }
  const auto offset = totals[0] / count;
  return {(offset + input.select(3, 0).select(2, 0)[0]).to(at::kFloat),
          (totals[1] / count - offset * offset).clamp_min(0).to(at::kFloat)};
}

class NormPoolRelu : public torch::autograd::Function<NormPoolRelu> {
 public:
  using Context = torch::autograd::AutogradContext;

  static at::Tensor forward(Context* context, const at::Tensor& input, const at::Tensor& weight,
                            const at::Tensor& bias, const at::Tensor& mean,
                            const at::Tensor& precision) {
    const auto output =
        at::empty({input.size(0), input.size(1), input.size(2) / 2, input.size(3) / 2},
                  input.options(), at::MemoryFormat::ChannelsLast);
    const auto winners = at::empty_like(output);  // the input that gave each output
    const auto scale = weight * precision;
    const auto width = input.size(3);
    for_each_window(input, [x = Pixels(input), y = Pixels(output), won = Pixels(winners),
                            scales = Pixels(scale), means = Pixels(mean), biases = Pixels(bias),
                            width](auto pooled, auto corner) {
      for (std::int64_t group = 0; group < x.groups; ++group) {
        const Lanes factor = scales[0][group];
        Lanes best = x[corner][group];
        for (const auto other : {corner + 1, corner + width, corner + width + 1})
          best = x[other][group] * factor > best * factor ? x[other][group] : best;
        const Lanes value = (best - means[0][group]) * factor + biases[0][group];
        won[pooled][group] = best;
        y[pooled][group] = value < 0 ? 0 : value;  // so that a NaN stays one
      }
    });
    context->save_for_backward({input, output, winners, mean, precision, scale});
    return output;
  }

  static torch::autograd::variable_list backward(Context* context,
                                                 const torch::autograd::variable_list& incoming) {
    const auto saved = context->get_saved_variables();
    const at::Tensor& input = saved[0];
    const at::Tensor& precision = saved[4];
    const at::Tensor& scale = saved[5];
    const Pixels x(input), y(saved[1]), won(saved[2]), means(saved[3]), scales(scale);
    const auto dense = incoming[0].contiguous(at::MemoryFormat::ChannelsLast);
    const auto passed = [&y, gradient = Pixels(dense)](auto pooled, auto group) -> Lanes {
      return y[pooled][group] > 0 ? gradient[pooled][group] : 0;
    };

    const auto of_bias = at::zeros_like(scale);
    const auto of_weight = at::zeros_like(scale);
    for_each_window(
        input, [&, sums = Pixels(of_bias), products = Pixels(of_weight)](auto pooled, auto) {
          for (std::int64_t group = 0; group < x.groups; ++group) {
            sums[0][group] += passed(pooled, group);
            products[0][group] += passed(pooled, group) * (won[pooled][group] - means[0][group]);
          }
        });
    of_weight.mul_(precision);

    // Every input gets a part through the mean and the variance, and a winner its output's too.
    const auto count = input.numel() / input.size(1);
    const auto slope = -scale * precision * of_weight / count;
    const auto level = -scale * of_bias / count;
    const auto of_input = at::empty_like(input);
    const Pixels dx(of_input), slopes(slope), levels(level);
    const auto common_part = [&](auto pixel, auto group) -> Lanes {
      return (x[pixel][group] - means[0][group]) * slopes[0][group] + levels[0][group];
    };
    const auto width = input.size(3);
    // Pooling leaves an odd last row or column out.
    for (std::int64_t pixel = 0; (width % 2 != 0 || input.size(2) % 2 != 0) && pixel < count;
         ++pixel) {
      for (std::int64_t group = 0; group < x.groups; ++group)
        dx[pixel][group] = common_part(pixel, group);
    }
    for_each_window(input, [&](auto pooled, auto corner) {
      for (std::int64_t group = 0; group < x.groups; ++group) {
        Lanes unclaimed = passed(pooled, group) * scales[0][group];  // the first of equal ones wins
        for (const auto pixel : {corner, corner + 1, corner + width, corner + width + 1}) {
          const auto wins = x[pixel][group] == won[pooled][group];
          dx[pixel][group] = common_part(pixel, group) + (wins ? unclaimed : 0);
          unclaimed = wins ? 0 : unclaimed;
        }
      }
    });
    return {of_input, of_weight, of_bias, {}, {}};
  }
};

}  // namespace

bool can_fuse_stage(const torch::nn::BatchNorm2d& norm, const at::Tensor& input) {
  return norm->is_training() && input.is_cpu() && at::get_num_threads() == 1 &&
         input.scalar_type() == at::kFloat && input.size(1) % kLanes == 0 &&
         input.is_contiguous(at::MemoryFormat::ChannelsLast);
}

at::Tensor norm_pool_relu(torch::nn::BatchNorm2d& norm, const at::Tensor& input) {
  const auto [mean, variance] = moments_of(input.detach());
  const auto count = static_cast<double>(input.numel()) / static_cast<double>(input.size(1));
  const double momentum = norm->options.momentum().value_or(0);
  norm->running_mean.lerp_(mean, momentum);
  norm->running_var.lerp_(variance * (count / (count - 1)), momentum);
  norm->num_batches_tracked.add_(1);
  return NormPoolRelu::apply(input, norm->weight, norm->bias, mean,
                             (variance + norm->options.eps()).rsqrt());
}

}  // namespace xrun::trainer
