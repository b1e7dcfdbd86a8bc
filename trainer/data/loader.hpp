#pragma once

#include <chrono>
#include <deque>
#include <future>

#include "trainer/data/sampler.hpp"
#include "xrun/trainer/task.hpp"

namespace xrun::trainer {

// Delivers a rank's batches in order. For a slow dataset or a GPU, `threads` prepare the next two
// of them. A GPU's go through pinned memory and a stream of their own, so copies overlap compute.
class Loader {
 public:
  Loader(const Data& data, const Dataset& dataset, Sampler sampler, std::int64_t first_batch,
         at::Device device, std::int64_t threads);
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;

  std::int64_t batches_left() const { return sampler_.batches() - next_; }
  // Counts the samples of all ranks.
  std::int64_t samples_in_next(std::int64_t batches) const;
  // Throws what the dataset threw.
  Batch next();
  // Returns the part of the time since the first batch that next() has waited for a slow dataset,
  // or 0 if it is too soon to tell.
  double share_of_waiting() const;

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::int64_t kMostAhead = 2;

  Batch read(std::int64_t number) const;
  Batch prepare(std::int64_t number) const;

  const Data& data_;
  const Dataset& dataset_;
  Sampler sampler_;
  at::Device device_;
  std::int64_t threads_;
  std::int64_t next_;
  std::optional<Clock::time_point> first_delivery_;
  Clock::duration waited_{0};
  std::deque<std::future<Batch>> ahead_;  // last, so that its threads end first
};

}  // namespace xrun::trainer
