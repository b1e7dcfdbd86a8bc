#include "job/metrics/step_set.hpp"

#include <algorithm>
#include <utility>

namespace xrun::job {
namespace {

// The result is unsigned, because the distance between two steps may not fit an int64_t.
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

bool StepSet::has(std::int64_t step) {
  if (std::exchange(sorted_strays_, strays_.size()) != strays_.size()) std::ranges::sort(strays_);
  return is_in_a_stretch(step) || std::ranges::binary_search(strays_, step);
}

bool StepSet::is_in_a_stretch(std::int64_t step) const {
  const auto found = std::ranges::lower_bound(stretches_, step, {}, &Stretch::last);
  return found != stretches_.end() && found->first <= step &&
         steps_between(found->first, step) % found->pace == 0;
}

}  // namespace xrun::job
