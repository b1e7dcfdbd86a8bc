#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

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
          int rank, int ranks);

  const std::optional<Epoch>& epoch() const { return epoch_; }
  std::int64_t batches() const;
  // How many samples all ranks have in `count` batches from `first` on.
  std::int64_t samples(std::int64_t first, std::int64_t count) const;
  std::span<const std::int64_t> share(std::int64_t batch) const;

 private:
  std::vector<std::int64_t> order_;
  std::optional<Epoch> epoch_;
  std::int64_t batch_size_;
  std::int64_t rank_;
  std::int64_t ranks_;
};

}  // namespace xrun::trainer
