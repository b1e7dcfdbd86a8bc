#pragma once

#include <cstddef>
#include <memory>

#include "job/sweep.hpp"

namespace xrun::runner {

// Decides which trials are not worth finishing, by comparing each with the others at the same
// report of the metric. It counts reports rather than steps, because a swept batch size changes how
// many steps an epoch has.
class Pruner {
 public:
  virtual ~Pruner() = default;

  // Takes a trial's loss at a report, counted from 1, and says whether that trial should
  // stop. Each trial calls it at most once for a report.
  virtual bool should_stop(std::size_t report, double loss) = 0;
};

// Returns null if the search does not prune.
std::unique_ptr<Pruner> make_pruner(const job::SearchSettings& search);

}  // namespace xrun::runner
