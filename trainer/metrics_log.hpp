#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "base/files.hpp"

namespace xrun::trainer {

// The keys are full names, such as "val/loss".
using Metrics = std::map<std::string, double>;

// Writes metrics for xrun, for TensorBoard, and for a reader of the rank's output.
class MetricsLog {
 public:
  struct Moment {
    std::int64_t step;
    std::int64_t epoch;  // counted from 1
    double progress;     // from 0 to 1
  };

  // It writes no event file if `tensorboard_dir` is empty. `step` is where this attempt begins.
  MetricsLog(const Path& metrics_file, const Path& tensorboard_dir, std::int64_t step);

  void write(const Moment& moment, const Metrics& metrics);

 private:
  AppendFile lines_;
  std::optional<AppendFile> events_;
};

}  // namespace xrun::trainer
