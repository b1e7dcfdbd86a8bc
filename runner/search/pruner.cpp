#include "runner/search/pruner.hpp"

#include <algorithm>
#include <cmath>

namespace xrun::runner {

bool Pruner::is_rung(std::size_t report) const {
  if (rule_ != Rule::asha) return rule_ == Rule::median && report >= first_report_;
  std::size_t rung = first_report_;
  while (rung < report) rung *= factor_;
  return rung == report;
}

bool Pruner::should_stop(std::size_t trial, std::size_t report, double loss) {
  constexpr std::size_t fewest_for_a_median = 4;
  if (!is_rung(report) || std::isnan(loss)) return false;
  auto& rivals = losses_[report];
  rivals[trial] = loss;
  const auto better = static_cast<std::size_t>(
      std::ranges::count_if(rivals, [&](const auto& rival) { return rival.second < loss; }));
  if (rule_ == Rule::asha) return better >= std::max<std::size_t>(1, rivals.size() / factor_);
  const std::size_t others = rivals.size() - 1;
  return others >= fewest_for_a_median && 2 * better > others;
}

}  // namespace xrun::runner
