#include "job/metrics/step_set.hpp"

#include <algorithm>

namespace xrun::job {
namespace {

// Unsigned, since two steps can be further apart than a step can count.
std::uint64_t steps_between(std::int64_t low, std::int64_t high) {
  return static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
}

}  // namespace

void StepSet::add(std::int64_t step) {
  if (stretches_.empty()) return stretches_.push_back({step, step});
  Stretch& newest = stretches_.back();
  if (step <= newest.last) {
    if (!is_in_a_stretch(step)) strays_.push_back(step);
    return;
  }
  const std::uint64_t pace = steps_between(newest.last, step);
  if (newest.first != newest.last && pace != newest.pace) return stretches_.push_back({step, step});
  newest = {newest.first, step, pace};
}

void StepSet::add(const StepSet& other) {
  for (const auto& [first, last, pace] : other.stretches_) {
    add(first);
    for (std::int64_t step = first; step != last;) {
      step = static_cast<std::int64_t>(static_cast<std::uint64_t>(step) + pace);
      add(step);
    }
  }
  for (const std::int64_t step : other.strays_) add(step);
}

void StepSet::sort() { std::ranges::sort(strays_); }

bool StepSet::has(std::int64_t step) const {
  return is_in_a_stretch(step) || std::ranges::binary_search(strays_, step);
}

bool StepSet::is_in_a_stretch(std::int64_t step) const {
  const auto found = std::ranges::lower_bound(stretches_, step, {}, &Stretch::last);
  return found != stretches_.end() && found->first <= step &&
         steps_between(found->first, step) % found->pace == 0;
}

}  // namespace xrun::job
