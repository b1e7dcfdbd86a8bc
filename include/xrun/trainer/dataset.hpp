#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "xrun/config/value.hpp"
#include "xrun/trainer/random.hpp"

namespace xrun::trainer {

using Shape = std::vector<std::int64_t>;

std::int64_t element_count(const Shape& shape);

// Samples that can be read in any order, by several threads at once.
class Dataset {
 public:
  virtual ~Dataset() = default;

  // Fills in one sample. With classes, the target is the class's number. `augmentation` is null
  // except in training; take all randomness from it, so that a resumed run sees the same samples.
  virtual void read(std::int64_t index, Random* augmentation, std::span<float> input,
                    std::span<float> target) const = 0;
  // A slow dataset's batches are prepared on background threads even for a CPU rank.
  virtual bool is_slow() const { return false; }
  // Returns text that changes with a sample, and is cheaper to get than the sample. A checkpoint
  // knows its data by all samples of a fast dataset, and by this and some samples of a slow one.
  virtual std::string identity(std::int64_t /*index*/) const { return ""; }
};

// Samples in memory, one row after another.
class ArrayDataset final : public Dataset {
 public:
  ArrayDataset(std::vector<float> inputs, std::vector<float> targets)
      : inputs_(std::move(inputs)), targets_(std::move(targets)) {}

  void read(std::int64_t index, Random* augmentation, std::span<float> input,
            std::span<float> target) const override;

 private:
  std::vector<float> inputs_;
  std::vector<float> targets_;
};

// Some samples of a dataset.
struct Split {
  std::shared_ptr<const Dataset> dataset;
  std::vector<std::int64_t> indices;

  static Split whole(std::shared_ptr<const Dataset> dataset, std::int64_t size);
  std::int64_t size() const { return std::ssize(indices); }

  // Moves that fraction of the whole dataset's `labels.size()` samples into a new split, in the
  // same proportion from each class. The choice is the same in every run, whatever its seed.
  Split hold_out(double fraction, std::span<const std::int64_t> labels);
};

// What a task learns from. `val` and `test` may be empty.
struct Data {
  Shape input;                       // of one sample; {channels, height, width} for an image
  std::vector<std::string> classes;  // their names; empty for regression
  std::int64_t targets = 1;          // numbers to predict, for regression
  double target_unit = 1;            // how much a target of 1 is in the source's units
  Split train;
  Split val;
  Split test;
  // Saved in checkpoints: what a user of the model must know to prepare its inputs.
  config::Value::Map description;

  std::int64_t outputs() const { return classes.empty() ? targets : std::ssize(classes); }
  // Reads the splits that shape a run, `train` and `val`, and returns a digest of them.
  std::string digest() const;
};

}  // namespace xrun::trainer
