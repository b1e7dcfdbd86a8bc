#pragma once

#include <set>
#include <string>
#include <vector>

#include "results/objective.hpp"

// Which runs of a sweep are its best. Every function here takes all runs of one sweep, by index.
namespace xrun::results {

// A run or, under `sweeper.average_over`, all repeats of one.
struct ScoredTrial {
  std::vector<const Run*> runs;
  std::vector<std::string> swept;  // without the averaged keys
  std::vector<double> scores;      // for each objective, the mean over the runs; may be NaN
  // Whether all of its repeats have succeeded, with finite scores. No other trial can be best.
  bool has_succeeded = false;

  // Whether each of its runs has ended by itself or by a pruner, and none is known to have failed.
  bool has_run_its_course() const;
};

// A sweep's trials, scored by some objectives.
class Ranking {
 public:
  // `runs` must outlive it. Of `search`, only what it averages over counts.
  Ranking(const std::vector<Run>& runs, std::vector<Objective> objectives,
          const job::SearchSettings& search);
  // Ranks by the text of --by or, if that is empty, by the objectives of the sweep's search. It has
  // no objectives if there are neither.
  static Ranking of(const job::SweepManifest& manifest, const std::vector<Run>& runs,
                    const std::string& by);

  const std::vector<Objective>& objectives() const { return objectives_; }
  const std::vector<ScoredTrial>& trials() const { return trials_; }
  // Returns the best trial, the first among equals. With several objectives it returns the Pareto
  // front, best first by the first objective.
  std::vector<const ScoredTrial*> best_trials() const;
  // Returns the repeat that has the best score by the first objective.
  const Run& best_run(const ScoredTrial& trial) const;

 private:
  std::vector<Objective> objectives_;
  std::vector<ScoredTrial> trials_;
  std::set<std::size_t> wins_ties_;  // under --by, the trials that are the search's own best
};

// What `SWEEP/best` names.
struct BestRun {
  int index = 0;
  std::vector<std::string> notices;  // for the user
};

// `sweep` is the name that the user has given it. Throws a UsageError if no run is best, or if it
// takes --by to say which.
BestRun choose_best(const std::string& sweep, const job::SweepManifest& manifest,
                    const std::vector<Run>& runs, const std::string& by);

// Returns the indices of all repeats of the best trials, both by the search's objectives and by
// `by`. It returns none if the sweep has nothing to go by.
std::vector<int> best_runs(const job::SweepManifest& manifest, const std::vector<Run>& runs,
                           const std::string& by = "");

}  // namespace xrun::results
