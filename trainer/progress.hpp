#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "xrun/config/value.hpp"

namespace xrun::trainer {

// How far a run has come. With the model and the optimizer's state, it is all that a resume needs:
// the place in the data, the learning rate and every random number follow from `step`.
struct Progress {
  struct Result {
    std::int64_t step;
    double score;
  };

  std::int64_t step = 0;   // optimizer steps taken
  std::int64_t epoch = 0;  // epochs trained and validated
  std::int64_t epochs_without_gain = 0;
  std::optional<double> best_score;
  std::vector<Result> best;  // those that have a checkpoint, best first

  // Notes the monitored score at this step. True if it is among the `keep` best; ties go to the
  // earlier one.
  bool record(double score, bool maximize, std::int64_t keep);

  config::Value to_value() const;
  static Progress from_value(const config::Value& value);
};

}  // namespace xrun::trainer
