#include "xrun/trainer/catalog.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "trainer/built_in.hpp"
#include "xrun/error.hpp"
#include "xrun/trainer/models.hpp"
#include "xrun/trainer/task.hpp"

namespace xrun::trainer {
namespace {

// Fits the config's `model` to its `data`: by cross-entropy if the data has classes, and otherwise
// by the mean squared error.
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

Catalog Catalog::built_in() {
  Catalog catalog;
  catalog.tasks.add("supervised", construct<SupervisedTask>);
  add_models(catalog);
  catalog.data.add("digits", load_digits);
  catalog.data.add("mnist", load_idx);
  catalog.data.add("fashion_mnist", load_idx);
  catalog.data.add("image_folder", load_image_folder);
  catalog.data.add("csv", load_csv);
  add_optimizers_and_schedules(catalog);
  return catalog;
}

}  // namespace xrun::trainer
