#pragma once

#include <cstdint>
#include <vector>

namespace xrun::job {

// A set of steps. Those that rise at an even pace, as a logger's do, take no more room than two.
class StepSet {
 public:
  void add(std::int64_t step);
  void add(const StepSet& other);
  // Must follow add(), before has().
  void sort();
  bool has(std::int64_t step) const;

 private:
  // first, first + pace and so on, up to last.
  struct Stretch {
    std::int64_t first = 0;
    std::int64_t last = 0;
    std::uint64_t pace = 1;
  };

  bool is_in_a_stretch(std::int64_t step) const;

  std::vector<Stretch> stretches_;    // each begins after the one before has ended
  std::vector<std::int64_t> strays_;  // came after a higher step, and fell in no stretch
};

}  // namespace xrun::job
