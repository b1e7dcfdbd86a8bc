#include "trainer/data/sampler.hpp"

#include <algorithm>

#include "xrun/trainer/random.hpp"

namespace xrun::trainer {

Sampler::Sampler(std::vector<std::int64_t> indices, std::optional<Epoch> epoch,
                 std::int64_t batch_size, int rank, int ranks)
    : order_(std::move(indices)),
      epoch_(epoch),
      batch_size_(std::min<std::int64_t>(batch_size, std::ssize(order_) + 1)),
      rank_(rank),
      ranks_(ranks) {
  if (epoch) Random(Random::Use::order, {epoch->seed, epoch->number}).shuffle(order_);
}

std::int64_t Sampler::batches() const {
  return (std::ssize(order_) + batch_size_ - 1) / batch_size_;
}

std::int64_t Sampler::samples(std::int64_t first, std::int64_t count) const {
  return std::min(std::min(count, batches()) * batch_size_,
                  std::max<std::int64_t>(0, std::ssize(order_) - first * batch_size_));
}

std::span<const std::int64_t> Sampler::share(std::int64_t batch) const {
  const auto size = samples(batch, 1);
  const auto start = [&](std::int64_t rank) {
    return rank * (size / ranks_) + std::min(rank, size % ranks_);
  };
  return std::span(order_).subspan(batch * batch_size_ + start(rank_),
                                   start(rank_ + 1) - start(rank_));
}

}  // namespace xrun::trainer
