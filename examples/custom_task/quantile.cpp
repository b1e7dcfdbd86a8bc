// A task of one's own: learn a quantile of a noisy curve, with its own data, model, loss and
// metric. Ranks, checkpoints, resuming and logging come from the trainer.

#include <torch/nn/modules/activation.h>
#include <torch/nn/modules/container/sequential.h>
#include <torch/nn/modules/linear.h>

#include <cmath>

#include <xrun/trainer/program.hpp>
#include <xrun/trainer/task.hpp>

namespace {

using namespace xrun::trainer;

Split noisy_sine(std::int64_t size, std::int64_t key) {
  Random random(Random::Use::split, {key});
  std::vector<float> xs;
  std::vector<float> ys;
  while (std::ssize(xs) < size) {
    xs.push_back(static_cast<float>(random.uniform(-3, 3)));
    ys.push_back(std::sin(xs.back()) + static_cast<float>(random.uniform(-0.5, 0.5)));
  }
  return Split::whole(std::make_shared<ArrayDataset>(xs, ys), size);
}

class QuantileTask final : public Task {
 public:
  explicit QuantileTask(const Settings& settings)
      : quantile_(settings.fraction("quantile")),
        data_{.input = {1},
              .train = noisy_sine(settings.integer("samples", 1), 0),
              .val = noisy_sine(1000, 1),
              .test = noisy_sine(1000, 2)},
        network_(torch::nn::Linear(1, 32), torch::nn::Tanh(), torch::nn::Linear(32, 1)) {}

  const Data& data() const override { return data_; }
  torch::nn::Module& model() override { return *network_; }

  Scores score(const Batch& batch) override {
    const auto excess = batch.target - network_->forward(batch.input);
    return {{"loss", at::maximum(quantile_ * excess, (quantile_ - 1) * excess).mean()},
            {"coverage", excess.lt(0).mean(at::kDouble)}};
  }

 private:
  double quantile_;
  Data data_;
  torch::nn::Sequential network_;
};

}  // namespace

int main() {
  auto catalog = Catalog::built_in();
  catalog.tasks.add("quantile", [](const Settings& settings, const TaskContext& /*context*/) {
    return std::make_unique<QuantileTask>(settings);
  });
  run_program(catalog);
}
