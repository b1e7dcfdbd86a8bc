#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>

#include "runner/search/space.hpp"

namespace xrun::runner {

// How a trial did.
struct Result {
  // Lower is better. NaN while it runs, and if it gave no score.
  double loss = std::numeric_limits<double>::quiet_NaN();
  // The report at which it was pruned. One that got further is better, whatever its loss.
  std::size_t pruned_at = SIZE_MAX;
};

// Samples a search's trials. What ask() gives depends only on the seed, the trial's number and
// what it was told, so telling a new sweeper the past takes up a search where it was.
class Sweeper {
 public:
  virtual ~Sweeper() = default;

  // The swept overrides of a trial.
  virtual Overrides ask(std::size_t trial) = 0;
  // Called when a trial starts, and again when it has a result.
  virtual void tell(std::size_t /*trial*/, const Overrides& /*swept*/, const Result& /*result*/) {}
};

// A scrambled Halton sequence, which covers the space more evenly than independent draws.
std::unique_ptr<Sweeper> random_sweeper(Space space, std::uint64_t seed);
// A multivariate tree-structured Parzen estimator. Its first trials are the random sweeper's.
std::unique_ptr<Sweeper> tpe_sweeper(Space space, std::uint64_t seed, std::size_t startup_trials);

}  // namespace xrun::runner
