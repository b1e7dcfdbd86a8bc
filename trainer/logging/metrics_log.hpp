#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "base/files.hpp"
#include "trainer/logging/tensorboard.hpp"

namespace xrun::trainer {

// Writes metrics for xrun, for TensorBoard, and for a reader of the rank's output.
class MetricsLog {
 public:
  struct Moment {
    std::int64_t step;
    std::int64_t epoch;  // counted from 1
    double progress;     // from 0 to 1
  };

  // An empty `tensorboard_dir` means no event file. `step` is where this attempt begins.
  MetricsLog(const std::filesystem::path& metrics_file,
             const std::filesystem::path& tensorboard_dir, std::int64_t step);

  void write(const Moment& moment, const Metrics& metrics);

 private:
  AppendFile lines_;
  std::optional<TensorBoardWriter> tensorboard_;
};

}  // namespace xrun::trainer
