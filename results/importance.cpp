#include "results/importance.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "base/text.hpp"
#include "job/repeats.hpp"
#include "results/fanova.hpp"
#include "results/metric_kinds.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::results {
namespace {

using CountedTrials = std::vector<const ScoredTrial*>;

// A swept key, and the position of each trial between 0 and 1.
struct SweptAxis {
  std::string name;
  std::vector<double> positions;
};

std::vector<SweptAxis> axes_of_search(const job::Space& space, const CountedTrials& trials) {
  std::vector<SweptAxis> axes;
  for (const job::Dimension& dimension : space.dimensions) {
    SweptAxis& axis = axes.emplace_back(SweptAxis{join(dimension.keys(), ",")});
    for (const ScoredTrial* trial : trials)
      axis.positions.push_back(dimension.position_in(trial->swept));
  }
  return axes;
}

// A key's values share its axis evenly, in the order in which they came.
std::vector<SweptAxis> axes_of_grid(const CountedTrials& trials) {
  std::map<std::string, std::vector<std::string>> lines;  // for each key, that of each trial
  for (std::size_t i = 0; i < trials.size(); ++i) {
    for (const std::string& line : trials[i]->swept)
      lines.try_emplace(job::key_of(line), trials.size()).first->second[i] = line;
  }
  std::vector<SweptAxis> axes;
  for (const auto& [key, of_trials] : lines) {
    std::map<std::string, double> levels;
    std::vector<double> positions;
    for (const std::string& line : of_trials)
      positions.push_back(levels.try_emplace(line, levels.size()).first->second);
    for (double& position : positions)
      position = (position + 0.5) / static_cast<double>(levels.size());
    const auto zipped = std::ranges::find(axes, positions, &SweptAxis::positions);
    if (zipped != axes.end()) {
      zipped->name += ',' + key;
    } else {
      axes.push_back({key, std::move(positions)});
    }
  }
  return axes;
}

// Returns the trials that count, and their scores. Where it is known which score is the worst, a
// trial that has diverged counts with that one.
std::pair<CountedTrials, std::vector<double>> counted_trials(const Ranking& ranking,
                                                             std::size_t number,
                                                             bool has_direction) {
  const Objective& objective = ranking.objectives()[number];
  const auto has_diverged = [&](const Run* run) {
    return has_direction && job::has_ended(run->status) &&
           run->summaries.contains(objective.metric) && std::isnan(objective.score(*run));
  };
  CountedTrials trials;
  std::vector<double> losses;
  double worst = NAN;
  for (const ScoredTrial& trial : ranking.trials()) {
    const double loss = objective.loss(trial.scores[number]);
    if (!(trial.has_run_its_course() && std::isfinite(loss)) &&
        std::ranges::none_of(trial.runs, has_diverged))
      continue;
    trials.push_back(&trial);
    losses.push_back(loss);
    worst = std::fmax(worst, loss);
  }
  if (std::isnan(worst)) return {};
  for (double& loss : losses) loss = std::fmin(loss, worst);
  return {std::move(trials), std::move(losses)};
}

std::vector<Importance::Key> ranked_keys(std::vector<SweptAxis> axes, std::vector<double> scores) {
  std::erase_if(axes, [](const SweptAxis& axis) {
    return std::ranges::adjacent_find(axis.positions, std::not_equal_to()) == axis.positions.end();
  });
  if (axes.size() < 2) return {};
  std::vector<job::Point> points(scores.size());
  for (const SweptAxis& axis : axes) {
    for (std::size_t i = 0; i < points.size(); ++i) points[i].push_back(axis.positions[i]);
  }
  std::vector<Importance::Key> keys;
  for (const double share : variance_shares(points, std::move(scores)))
    keys.push_back({axes[keys.size()].name, share});
  std::ranges::stable_sort(keys, std::greater(), &Importance::Key::share);
  return keys;
}

}  // namespace

std::vector<Importance> importance_of(const job::SweepDir& dir, const job::SweepManifest& manifest,
                                      const std::vector<Run>& runs, const std::string& by) {
  Ranking ranking = Ranking::of(manifest, runs, by);
  const bool has_direction = !ranking.objectives().empty();
  if (!has_direction) {
    const std::vector<std::string> main = main_metrics(metrics_of(runs), 1);
    if (main.empty()) return {};
    ranking = Ranking(runs, {{main.front()}}, manifest.search.value_or(job::SearchSettings()));
  }
  std::optional<job::Space> space;
  if (const auto text = read_file(dir.blueprint()))
    space = job::Space::from_stored(config::parse_yaml(*text, dir.blueprint().string()));

  std::vector<Importance> all;
  for (std::size_t number = 0; number < ranking.objectives().size(); ++number) {
    auto [trials, scores] = counted_trials(ranking, number, has_direction);
    auto keys = ranked_keys(space ? axes_of_search(*space, trials) : axes_of_grid(trials),
                            std::move(scores));
    if (!keys.empty())
      all.push_back({ranking.objectives()[number].column(), trials.size(), std::move(keys)});
  }
  return all;
}

}  // namespace xrun::results
