#include "runner/search/fronts.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runner/search/random.hpp"

namespace xrun::runner {
namespace {

using results::Losses;

// The exact hypervolume takes time that is exponential in the number of objectives. It is also the
// mean, over rays from the reference point, of a power of how far each runs inside the volume
// (Deng and Zhang, 2019). This returns that power for each trial of a front and each of some rays.
std::vector<std::vector<double>> volumes_along_rays(const std::vector<Losses>& all,
                                                    const std::vector<std::size_t>& front) {
  constexpr std::size_t rays = 256;
  constexpr double margin = 0.1;  // beyond the front's worst, so that its ends have a volume too
  const std::size_t objectives = all.front().size();
  Losses best(objectives, HUGE_VAL);
  Losses worst(objectives, -HUGE_VAL);
  for (const std::size_t i : front) {
    for (std::size_t k = 0; k < objectives; ++k) {
      best[k] = std::min(best[k], all[i][k]);
      worst[k] = std::max(worst[k], all[i][k]);
    }
  }
  std::vector<std::vector<double>> volumes(front.size());
  Random random(0, all.size());
  for (std::size_t count = 0; count < rays; ++count) {
    std::vector<double> ray(objectives);
    for (double& part : ray) part = std::abs(random.normal());
    const double length = std::sqrt(std::inner_product(ray.begin(), ray.end(), ray.begin(), 0.0));
    for (std::size_t i = 0; i < front.size(); ++i) {
      double reach = HUGE_VAL;
      for (std::size_t k = 0; k < objectives; ++k) {
        const double range = worst[k] - best[k];
        const double lead = range > 0 ? (worst[k] - all[front[i]][k]) / range : 1;
        reach = std::min(reach, (lead + margin) * length / ray[k]);
      }
      volumes[i].push_back(std::pow(reach, objectives));
    }
  }
  return volumes;
}

// Appends trials of a front to `chosen`, until that has `count` or the front has none left.
void choose_from_front(const std::vector<Losses>& all, std::vector<std::size_t> front,
                       std::size_t count, std::vector<std::size_t>& chosen) {
  std::vector<std::vector<double>> volumes = volumes_along_rays(all, front);
  std::vector<double> covered(volumes.front().size());
  const auto larger = [](double a, double b) { return std::max(a, b); };
  const auto volume_with = [&](const std::vector<double>& own) {
    return std::inner_product(own.begin(), own.end(), covered.begin(), 0.0, std::plus(), larger);
  };
  while (!front.empty() && chosen.size() < count) {
    const auto next = std::ranges::max_element(volumes, {}, volume_with);
    const auto trial = front.begin() + (next - volumes.begin());
    std::ranges::transform(covered, *next, covered.begin(), larger);
    chosen.push_back(*trial);
    front.erase(trial);
    volumes.erase(next);
  }
}

}  // namespace

std::vector<std::size_t> best_by_fronts(const std::vector<Losses>& all, std::size_t count) {
  std::vector<std::size_t> left(all.size());
  std::iota(left.begin(), left.end(), 0);
  std::vector<std::size_t> chosen;
  while (!left.empty() && chosen.size() < count) {
    choose_from_front(all, results::pareto_front(all, left), count, chosen);
    std::erase_if(left, [&](std::size_t i) { return std::ranges::count(chosen, i) > 0; });
  }
  return chosen;
}

}  // namespace xrun::runner
