#include "results/best.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/shell.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"
#include "job/repeats.hpp"
#include "results/metric_kinds.hpp"
#include "results/pareto.hpp"

namespace xrun::results {
namespace {

bool has_succeeded(const Run& run) { return run.status == job::Status::succeeded; }

[[noreturn]] void ask_for_metric(const std::string& sweep, const std::vector<Run>& runs) {
  constexpr std::size_t most_listed = 20;
  std::set<std::string> finite;
  for (const Run& run : runs) {
    for (const auto& [name, summary] : run.summaries) {
      if (has_succeeded(run) && std::isfinite(summary.last) && !job::is_system_metric(name))
        finite.insert(name);
    }
  }
  if (finite.empty()) {
    throw UsageError(fmt::format(
        "{0} has no best run, since none has succeeded with a metric. See 'xrun show {0}'.",
        sweep));
  }
  std::vector<std::string> names = main_metrics({finite.begin(), finite.end()}, most_listed);
  for (const std::string& name : finite) {
    if (names.size() < most_listed && std::ranges::count(names, name) == 0) names.push_back(name);
  }
  throw UsageError(
      fmt::format("{} has no metric to choose its best run by. Add --by METRIC for the lowest, or "
                  "--by -METRIC for the highest, with one of: {}{}",
                  sweep, fmt::join(names, ", "), names.size() < finite.size() ? ", ..." : "."));
}

[[noreturn]] void ask_for_objective(const std::string& sweep, const Ranking& ranking) {
  std::vector<std::string> flags;
  for (const Objective& each : ranking.objectives())
    flags.push_back(shell_join({"--by", (each.maximize ? "-" : "") + each.column()}));
  throw UsageError(fmt::format(
      "{0} has several objectives, so no one run is best. Add {1}, or take a run from the Pareto "
      "front in 'xrun show {0}'.",
      sweep, fmt::join(flags, " or ")));
}

}  // namespace

bool ScoredTrial::has_run_its_course() const {
  return std::ranges::all_of(runs, [](const Run* run) {
    using enum job::Status;
    return job::has_ended(run->status) && run->status != failed && run->status != cancelled &&
           run->status != lost;
  });
}

Ranking::Ranking(const std::vector<Run>& runs, std::vector<Objective> objectives,
                 const job::SearchSettings& search)
    : objectives_(std::move(objectives)) {
  job::RepeatSorter sorter(search.average_over);
  for (const Run& run : runs) {
    const std::size_t number = sorter.add(run.swept);
    if (number == trials_.size()) trials_.push_back({.swept = sorter.shared(run.swept)});
    trials_[number].runs.push_back(&run);
  }
  for (ScoredTrial& trial : trials_) {
    for (const Objective& objective : objectives_) {
      double sum = 0;
      for (const Run* run : trial.runs) sum += objective.score(*run);
      trial.scores.push_back(sum / static_cast<double>(trial.runs.size()));
    }
    trial.has_succeeded =
        std::ssize(trial.runs) >= search.repeats &&
        std::ranges::all_of(trial.runs, [](const Run* run) { return has_succeeded(*run); }) &&
        std::ranges::all_of(trial.scores, [](double score) { return std::isfinite(score); });
  }
}

Ranking Ranking::of(const job::SweepManifest& manifest, const std::vector<Run>& runs,
                    const std::string& by) {
  const job::SearchSettings search = manifest.search.value_or(job::SearchSettings());
  if (by.empty()) return {runs, objectives_of(search), search};
  Ranking ranking(runs, {Objective::by(by, runs)}, search);
  const Ranking own(runs, objectives_of(search), search);
  for (const ScoredTrial* trial : own.best_trials())
    ranking.wins_ties_.insert(trial - own.trials_.data());
  return ranking;
}

std::vector<const ScoredTrial*> Ranking::best_trials() const {
  if (objectives_.empty()) return {};
  std::vector<Losses> losses(trials_.size());
  std::vector<std::size_t> candidates;
  for (std::size_t i = 0; i < trials_.size(); ++i) {
    if (trials_[i].has_succeeded) candidates.push_back(i);
    for (std::size_t k = 0; k < objectives_.size(); ++k)
      losses[i].push_back(objectives_[k].loss(trials_[i].scores[k]));
  }
  std::ranges::stable_partition(candidates,
                                [this](std::size_t i) { return wins_ties_.contains(i); });
  std::vector<const ScoredTrial*> best;
  for (const std::size_t i : pareto_front(losses, std::move(candidates))) {
    if (best.empty() || objectives_.size() > 1) best.push_back(&trials_[i]);
  }
  return best;
}

const Run& Ranking::best_run(const ScoredTrial& trial) const {
  const Objective& first = objectives_.front();
  return *std::ranges::min(trial.runs, {},
                           [&](const Run* run) { return first.loss(first.score(*run)); });
}

BestRun choose_best(const std::string& sweep, const job::SweepManifest& manifest,
                    const std::vector<Run>& runs, const std::string& by) {
  const Ranking ranking = Ranking::of(manifest, runs, by);
  if (ranking.objectives().empty()) ask_for_metric(sweep, runs);
  if (ranking.objectives().size() > 1) ask_for_objective(sweep, ranking);
  const Objective& objective = ranking.objectives().front();
  const auto best = ranking.best_trials();
  if (best.empty()) {
    const bool averages = manifest.search && manifest.search->repeats > 1;
    throw UsageError(
        fmt::format("{0} has no best run, since {1} with a finite {2}. See 'xrun show {0}'.", sweep,
                    averages ? "in no trial have all repeats succeeded" : "none has succeeded",
                    objective.column()));
  }
  const ScoredTrial& trial = *best.front();
  const Run& run = ranking.best_run(trial);
  BestRun chosen{run.index};
  if (!by.empty()) {
    chosen.notices.push_back(fmt::format("{}/best is run {}, with the {} {}{}: {}", sweep, run.id,
                                         objective.maximize ? "highest" : "lowest",
                                         trial.runs.size() > 1 ? "mean " : "", objective.column(),
                                         format_metric(trial.scores.front())));
  }
  const auto is_live = [](const Run& each) { return !job::has_ended(each.status); };
  if (const auto live = std::ranges::count_if(runs, is_live); live > 0) {
    chosen.notices.push_back(fmt::format(
        "{} job(s) of {} have not ended, so run {} is only its best so far", live, sweep, run.id));
  }
  return chosen;
}

std::vector<int> best_runs(const job::SweepManifest& manifest, const std::vector<Run>& runs,
                           const std::string& by) {
  std::set<int> indices;
  for (const std::string& text : std::set<std::string>{"", by}) {
    try {
      const Ranking ranking = Ranking::of(manifest, runs, text);
      for (const ScoredTrial* trial : ranking.best_trials()) {
        for (const Run* run : trial->runs) indices.insert(run->index);
      }
    } catch (const UnknownKey&) {
      continue;  // this sweep lacks the metric of `by`
    }
  }
  return {indices.begin(), indices.end()};
}

}  // namespace xrun::results
