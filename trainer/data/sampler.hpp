#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "xrun/trainer/random.hpp"

namespace xrun::trainer {

// One pass of training.
struct Epoch {
  std::int64_t seed;
  std::int64_t number;
};

// Cuts samples into batches, and each batch into one share for each rank. The batches do not depend
// on the number of ranks, and no sample is dropped or repeated. So shares may be uneven or empty;
// rank 0's is never the smaller one.
class Sampler {
 public:
  // With an epoch the samples are shuffled; without, they keep their order.
  Sampler(std::vector<std::int64_t> indices, std::optional<Epoch> epoch, std::int64_t batch_size,
          int rank, int ranks)
      : order_(std::move(indices)),
        epoch_(epoch),
        batch_size_(std::min<std::int64_t>(batch_size, std::ssize(order_) + 1)),
        rank_(rank),
        ranks_(ranks) {
    if (epoch) Random(Random::Use::order, {epoch->seed, epoch->number}).shuffle(order_);
  }

  const std::optional<Epoch>& epoch() const { return epoch_; }
  std::int64_t batches() const { return (std::ssize(order_) + batch_size_ - 1) / batch_size_; }

  // How many samples all ranks have in `count` batches from `first` on.
  std::int64_t samples(std::int64_t first, std::int64_t count) const {
    return std::min(std::min(count, batches()) * batch_size_,
                    std::max<std::int64_t>(0, std::ssize(order_) - first * batch_size_));
  }

  std::span<const std::int64_t> share(std::int64_t batch) const {
    const auto size = samples(batch, 1);
    const auto start = [&](std::int64_t rank) {
      return rank * (size / ranks_) + std::min(rank, size % ranks_);
    };
    return std::span(order_).subspan(batch * batch_size_ + start(rank_),
                                     start(rank_ + 1) - start(rank_));
  }

 private:
  std::vector<std::int64_t> order_;
  std::optional<Epoch> epoch_;
  std::int64_t batch_size_;
  std::int64_t rank_;
  std::int64_t ranks_;
};

}  // namespace xrun::trainer
