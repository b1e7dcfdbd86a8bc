#pragma once

#include <cstdint>
#include <vector>

namespace xrun::job {

// A set of steps. It stores steps that rise at an even pace, as a logger's do, as one range.
class StepSet {
 public:
  void add(std::int64_t step);
  bool has(std::int64_t step);

 private:
  // The steps first, first + pace and so on, up to last.
  struct Stretch {
    std::int64_t first = 0;
    std::int64_t last = 0;
    std::uint64_t pace = 1;
  };

  bool is_in_a_stretch(std::int64_t step) const;

  std::vector<Stretch> stretches_;    // each begins after the one before has ended
  std::vector<std::int64_t> strays_;  // these came after a higher step, and are in no stretch
  std::size_t sorted_strays_ = 0;
};

}  // namespace xrun::job
