#include "results/pareto.hpp"

#include <algorithm>
#include <functional>
#include <ranges>

namespace xrun::results {

std::vector<std::size_t> pareto_front(const std::vector<Losses>& all,
                                      std::vector<std::size_t> candidates) {
  std::ranges::stable_sort(candidates, {}, [&](std::size_t i) -> const Losses& { return all[i]; });
  // In this order, only an earlier candidate can beat a later one.
  std::vector<std::size_t> front;
  for (const std::size_t candidate : candidates) {
    const Losses& own = all[candidate];
    const auto beats_it = [&](std::size_t other) {
      return all[other] != own && std::ranges::equal(all[other], own, std::less_equal());
    };
    // With one or two objectives, the latest member beats it if any does.
    const auto rivals =
        std::views::reverse(front) | std::views::take(own.size() > 2 ? front.size() : 1);
    if (std::ranges::none_of(rivals, beats_it)) front.push_back(candidate);
  }
  return front;
}

}  // namespace xrun::results
