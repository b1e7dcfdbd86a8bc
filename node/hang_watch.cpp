#include "node/hang_watch.hpp"

#include <algorithm>

#include "xrun/error.hpp"

namespace xrun::node {

void HangWatch::update(const message::Silence& silence) {
  const Time now = Clock::now();
  for (const auto& [rank, quiet] : silence.ranks) ranks_[rank] = {now - quiet, now};
}

std::optional<HangWatch::Hang> HangWatch::check() {
  try {
    metrics_.read([this](const job::MetricPoint& /*point*/) { last_metric_ = Clock::now(); });
  } catch (const Error&) {
    return std::nullopt;  // with no way to tell, the job gets the benefit of the doubt
  }
  std::optional<Hang> first;
  for (const auto& [number, rank] : ranks_) {
    const Time active = number == 0 ? std::max(rank.active, last_metric_) : rank.active;
    // Measured to the last answer, so that an answer that is late does not count as silence.
    if (rank.asked - active < timeout_) return std::nullopt;
    const Seconds quiet = Clock::now() - active;
    if (!first || quiet > first->quiet) first = {number, quiet};
  }
  return first;
}

}  // namespace xrun::node
