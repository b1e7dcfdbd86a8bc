#include "launchers/node/hang_watch.hpp"

#include <algorithm>

namespace xrun::launchers {

void HangWatch::update(const message::Silence& silence) {
  const Time now = Clock::now();
  for (const auto& [rank, quiet] : silence.ranks) ranks_[rank] = {now - quiet, now};
}

std::optional<HangWatch::Hang> HangWatch::check() {
  metrics_.read([this](const job::MetricPoint& /*point*/) { last_metric_ = Clock::now(); });
  std::optional<Hang> first;
  for (const auto& [number, rank] : ranks_) {
    const Time active = number == 0 ? std::max(rank.active, last_metric_) : rank.active;
    // Measured to the last answer, so that an answer that is late does not count as silence.
    if (rank.asked - active < timeout_) return std::nullopt;
    const job::Seconds quiet = Clock::now() - active;
    if (!first || quiet > first->quiet) first = {number, quiet};
  }
  return first;
}

}  // namespace xrun::launchers
