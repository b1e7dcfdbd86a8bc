#pragma once

#include "xrun/trainer/catalog.hpp"

// The factories that Catalog::built_in() registers.
namespace xrun::trainer {

// The task fits the config's `model` to its `data`: by cross-entropy if the data has classes, and
// otherwise by the mean squared error.
std::unique_ptr<Task> make_supervised_task(const Settings& settings, const TaskContext& context);

std::shared_ptr<Model> make_mlp(const Settings& settings, const Data& data);
std::shared_ptr<Model> make_cnn(const Settings& settings, const Data& data);
// The ResNets have torchvision's layers, names and initialisation.
std::shared_ptr<Model> make_resnet18(const Settings& settings, const Data& data);
std::shared_ptr<Model> make_resnet50(const Settings& settings, const Data& data);
std::shared_ptr<Model> load_torchscript(const Settings& settings, const Data& data);

Data load_digits(const Settings& settings);
// Reads the four IDX files of MNIST, or of a data set laid out like it.
Data load_idx(const Settings& settings);
Data load_image_folder(const Settings& settings);
Data load_csv(const Settings& settings);

std::unique_ptr<Optimizer> make_sgd(const Settings& settings, Replica& replica);
std::unique_ptr<Optimizer> make_adam(const Settings& settings, Replica& replica);
std::unique_ptr<Optimizer> make_adamw(const Settings& settings, Replica& replica);

// Each schedule begins with a linear rise over `warmup_steps`.
Schedule constant_schedule(const Settings& settings, const Duration& duration);
Schedule step_schedule(const Settings& settings, const Duration& duration);
Schedule cosine_schedule(const Settings& settings, const Duration& duration);

}  // namespace xrun::trainer
