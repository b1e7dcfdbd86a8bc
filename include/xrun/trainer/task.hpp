#pragma once

#include <torch/nn/module.h>

#include <map>
#include <string>

#include "xrun/trainer/catalog.hpp"

namespace xrun::trainer {

// A rank's share of a batch, on its device.
struct Batch {
  std::int64_t size = 0;
  at::Tensor input;   // float32 [size, Data::input...]
  at::Tensor target;  // int64 [size] with classes, and otherwise float32 [size, Data::targets]
};

// Means over one batch, each a tensor of one element. "loss" is the one that is minimised.
using Scores = std::map<std::string, at::Tensor>;

// What to learn: a model, its data, and how to score it. The trainer does the rest. Every rank
// makes its own, with libtorch's generator already seeded.
class Task {
 public:
  virtual ~Task() = default;

  virtual const Data& data() const = 0;
  // Its parameters must be float32. The trainer moves it to the device and sets its mode.
  virtual torch::nn::Module& model() = 0;
  // Never gets an empty batch. While model().is_training() only "loss" is read. Otherwise each
  // score is averaged over the split, and logged as val/NAME or test/NAME.
  virtual Scores score(const Batch& batch) = 0;
};

struct TaskContext {
  const Settings& config;  // the whole of it
  const Catalog& catalog;
};

}  // namespace xrun::trainer
