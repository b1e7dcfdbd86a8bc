#pragma once

#include <cstddef>
#include <vector>

#include "trainer/distributed/group.hpp"
#include "xrun/trainer/replica.hpp"

namespace xrun::trainer {

// Sums a replica's gradients over all ranks, in buckets. A bucket leaves as soon as the backward
// pass has filled it, but always in the same order, so ranks agree even if their passes differ.
class GradientExchange {
 public:
  GradientExchange(Replica& replica, Group& group, double bucket_mb);
  ~GradientExchange();
  GradientExchange(const GradientExchange&) = delete;
  GradientExchange& operator=(const GradientExchange&) = delete;

  // Call this before a step's last backward pass, so that buckets are sent while it runs.
  void overlap_next_backward();
  // Collective: sums the unsent buckets, and waits for all. The replica's spare elements are sent
  // here, never earlier. A rank that ran no backward pass calls it too.
  void finish();

 private:
  struct Bucket {
    at::Tensor gradients;
    int parameters = 0;
    int awaited = 0;
  };
  class Hook;

  void on_gradient(std::size_t bucket);

  Replica& replica_;
  Group& group_;
  std::vector<Bucket> buckets_;  // from the model's last parameters to its first
  std::size_t sent_ = 0;
  bool overlapping_ = false;
};

}  // namespace xrun::trainer
