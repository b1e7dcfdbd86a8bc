#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include "xrun/trainer/settings.hpp"

namespace xrun::trainer {

// The training loop's settings. docs/trainer.md explains each.
struct Options {
  static constexpr auto kNever = std::numeric_limits<std::int64_t>::max();

  explicit Options(const Settings& config);

  std::int64_t seed;
  std::int64_t batch_size;
  double lr;
  std::int64_t epochs;
  std::int64_t max_steps;
  std::int64_t accumulate;
  double clip_norm;  // 0 for none
  bool bf16;
  std::string monitor;
  bool maximize;
  std::int64_t patience;
  std::int64_t keep_best;
  std::int64_t checkpoint_every;
  std::int64_t log_every;
  bool tensorboard;
  std::int64_t loader_threads;
  double bucket_mb;
};

}  // namespace xrun::trainer
