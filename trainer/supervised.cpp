#include <fmt/format.h>
#include <fmt/ranges.h>

#include "trainer/built_in.hpp"
#include "xrun/error.hpp"
#include "xrun/trainer/models.hpp"
#include "xrun/trainer/task.hpp"

namespace xrun::trainer {
namespace {

class SupervisedTask final : public Task {
 public:
  SupervisedTask(const Settings& settings, const TaskContext& context)
      : label_smoothing_(settings.fraction("label_smoothing")),
        data_(context.catalog.data.make(context.config.section("data"))),
        model_(context.catalog.models.make(context.config.section("model"), data_)) {}

  const Data& data() const override { return data_; }
  torch::nn::Module& model() override { return *model_; }

  Scores score(const Batch& batch) override {
    auto output = model_->forward(batch.input).to(at::kFloat);
    if (output.dim() == 1) output = output.unsqueeze(1);
    if (output.sizes() != at::IntArrayRef{batch.size, data_.outputs()}) {
      throw UsageError(fmt::format(
          "the model turns a batch of shape [{}] into [{}], but the data needs [{}, {}]",
          fmt::join(batch.input.sizes(), ", "), fmt::join(output.sizes(), ", "), batch.size,
          data_.outputs()));
    }
    return data_.classes.empty() ? regress(output, batch.target) : classify(output, batch.target);
  }

 private:
  Scores classify(const at::Tensor& logits, const at::Tensor& labels) const {
    if (model_->is_training()) {
      return {{"loss", at::cross_entropy_loss(logits, labels, {}, at::Reduction::Mean,
                                              /*ignore_index=*/-100, label_smoothing_)}};
    }
    return {{"loss", at::cross_entropy_loss(logits, labels)},
            {"accuracy", logits.argmax(1).eq(labels).mean(at::kDouble)}};
  }

  Scores regress(const at::Tensor& predicted, const at::Tensor& target) const {
    Scores scores{{"loss", at::mse_loss(predicted, target)}};
    if (!model_->is_training()) scores["mae"] = at::l1_loss(predicted, target) * data_.target_unit;
    return scores;
  }

  double label_smoothing_;
  Data data_;
  std::shared_ptr<Model> model_;
};

}  // namespace

std::unique_ptr<Task> make_supervised_task(const Settings& settings, const TaskContext& context) {
  return std::make_unique<SupervisedTask>(settings, context);
}

}  // namespace xrun::trainer
