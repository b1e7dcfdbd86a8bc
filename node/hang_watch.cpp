#include "node/hang_watch.hpp"

#include <algorithm>

#include "xrun/error.hpp"

namespace xrun::node {

void HangWatch::update(const message::Silence& silence) {
  const Seconds now = now_();
  for (const auto& [rank, quiet] : silence.ranks) ranks_[rank] = {now - quiet, now};
}

std::optional<HangWatch::Hang> HangWatch::check() {
  try {
    metrics_.read([this](const job::MetricPoint& /*point*/) { last_metric_ = now_(); });
  } catch (const Error&) {
    return std::nullopt;  // unreadable metrics may hide activity, so this is no hang
  }
  std::optional<Hang> first;
  for (const auto& [number, rank] : ranks_) {
    const Seconds active =
        number == 0 ? std::max(rank.last_active, last_metric_) : rank.last_active;
    // Silence is measured up to the last answer, so that a late answer does not count as a hang.
    if (rank.last_answer - active < timeout_) return std::nullopt;
    const Seconds quiet = now_() - active;
    if (!first || quiet > first->quiet) first = {number, quiet};
  }
  return first;
}

}  // namespace xrun::node
