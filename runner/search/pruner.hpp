#pragma once

#include <cstddef>
#include <map>

namespace xrun::runner {

// Decides which trials are not worth finishing, by how they compare with the others at the same
// report of the metric. Reports are counted rather than steps, since a swept batch size changes how
// many steps an epoch has.
class Pruner {
 public:
  enum class Rule {
    none,
    asha,    // at reports first, first * factor, ...: only the best 1/factor go on
    median,  // at every report from the first on: only the better half goes on
  };

  Pruner(Rule rule, std::size_t first_report, std::size_t factor)
      : rule_(rule), first_report_(first_report), factor_(factor) {}

  // Takes a trial's loss at a report, counted from 1, and says whether the trial should stop.
  bool should_stop(std::size_t trial, std::size_t report, double loss);

 private:
  bool is_rung(std::size_t report) const;

  Rule rule_;
  std::size_t first_report_;
  std::size_t factor_;
  std::map<std::size_t, std::map<std::size_t, double>> losses_;  // by report, then by trial
};

}  // namespace xrun::runner
