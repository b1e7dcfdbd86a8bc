#pragma once

#include <cmath>
#include <cstdint>
#include <memory>

#include "job/space.hpp"
#include "job/sweep.hpp"

namespace xrun::runner {

using job::Dimension;
using job::Overrides;
using job::Point;
using job::Space;

// How a trial did.
struct Result {
  static constexpr std::size_t never = SIZE_MAX;

  double loss = NAN;  // lower is better; NaN while the trial runs, and if it has no score
  // The report at which the trial was pruned. A trial that got further is better, whatever its
  // loss.
  std::size_t pruned_at = never;
  std::vector<double> more_losses;  // for the objectives after the first

  // Takes a loss for each objective. Unless all are finite, the result has no score.
  static Result of(const std::vector<double>& losses);
};

// A trial of another sweep. It may lack keys of the space.
struct EarlierTrial {
  Overrides swept;
  Result result;
};

// Chooses a search's trials. What ask() returns depends only on the seed, the trial's number and
// the results so far. So a new sampler that is told those results continues the same search.
class Sampler {
 public:
  virtual ~Sampler() = default;

  // Returns the swept overrides of a trial.
  virtual Overrides ask(std::size_t trial) = 0;
  // The search calls this when a trial starts, and again when it has ended.
  virtual void tell(std::size_t /*trial*/, const Overrides& /*swept*/, const Result& /*result*/) {}
};

// Draws a scrambled Halton sequence, which covers the space more evenly than independent draws.
std::unique_ptr<Sampler> random_sampler(Space space, std::uint64_t seed);
// A multivariate tree-structured Parzen estimator. Its first trials are the random sampler's.
// It goes on from the earlier trials as if they were its own.
std::unique_ptr<Sampler> tpe_sampler(Space space, std::uint64_t seed, std::size_t startup_trials,
                                     const std::vector<EarlierTrial>& earlier = {});
// Makes the sampler of a search that is not a grid.
std::unique_ptr<Sampler> make_sampler(const job::SearchSettings& search, Space space,
                                      const std::vector<EarlierTrial>& earlier = {});

}  // namespace xrun::runner
