#include "runner/search/earlier.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <set>

#include "base/terminal.hpp"
#include "base/text.hpp"
#include "config/stored_composition.hpp"
#include "job/repeats.hpp"
#include "results/best.hpp"
#include "results/database.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::runner {
namespace {

using config::Value;

// Finds where an earlier run lies in a new space, whether or not its sweep varied the same keys.
class EarlierRun {
 public:
  EarlierRun(const job::SweepDir& sweep, const results::Run& run)
      : sweep_(sweep), run_(run), config_(results::config_values(run.config)) {}

  // Returns the swept overrides that a new trial would have there, less those of keys that the run
  // lacks. It returns none if the run lies outside the space.
  Overrides place_in(const Space& space) const {
    Overrides swept;
    for (const Dimension& dimension : space.dimensions) {
      const std::optional<Overrides> lines =
          dimension.options.empty() ? number_in(dimension) : option_of(dimension);
      if (!lines) return {};
      swept.insert(swept.end(), lines->begin(), lines->end());
    }
    return swept;
  }

 private:
  // Looks in the config, and then in the overrides.
  std::optional<Value> value_of(const std::string& key) const {
    const auto found = config_.find({results::Column::Kind::config, key});
    if (found != config_.end()) return found->second;
    for (const std::string& line : std::views::reverse(run_.overrides)) {
      if (job::key_of(line) == key) return config::parse_override(line).element.value;
    }
    return std::nullopt;
  }

  std::optional<Value> default_option_of(const std::string& group) const {
    const std::string stored = job::read_spec(sweep_.spec(run_.index)).recipe.composition;
    if (stored.empty()) return std::nullopt;
    const Value hydra = config::read_composition(stored, "the config of run " + run_.id).hydra;
    const Value* choice = hydra.at("runtime.choices").child(group);
    return choice != nullptr ? std::optional(*choice) : std::nullopt;
  }

  std::optional<Overrides> number_in(const Dimension& dimension) const {
    const std::optional<Value> value = value_of(job::key_of(dimension.key));
    if (!value) return Overrides();
    const double number = value->is_number() ? value->as_double() : NAN;
    if (number >= dimension.low && number <= dimension.high)
      return Overrides{dimension.key + "=" + config::Element::of(*value).text};
    return std::nullopt;
  }

  std::optional<Overrides> option_of(const Dimension& dimension) const {
    std::map<std::string, Value> own;
    for (const std::string& key : dimension.keys()) {
      std::optional<Value> value = value_of(key);
      if (!value) value = default_option_of(key);
      if (!value) return Overrides();
      own[key] = *value;
    }
    const auto holds = [&](const std::string& line) {
      const Value& value = own.at(job::key_of(line));
      const config::Element wanted = config::parse_override(line).element;
      if (value.is_number() && wanted.value.is_number())
        return value.as_double() == wanted.value.as_double();
      // A list in a run's config comes as its text.
      return value == wanted.value || value == Value(wanted.text) ||
             std::ranges::count(run_.overrides, line) > 0;
    };
    for (const Overrides& option : dimension.options) {
      if (std::ranges::all_of(option, holds)) return option;
    }
    return std::nullopt;
  }

  const job::SweepDir& sweep_;
  const results::Run& run_;
  results::ValueMap config_;
};

// Returns nothing for a trial that tells nothing of its values, such as one that was cancelled.
std::optional<Result> result_of(const results::Ranking& ranking,
                                const results::ScoredTrial& trial) {
  const auto has = [&](job::Status status) {
    return std::ranges::count(trial.runs, status, &results::Run::status) > 0;
  };
  if (has(job::Status::failed)) return Result();
  if (!trial.has_run_its_course()) return std::nullopt;
  std::vector<double> losses;
  for (const results::Objective& objective : ranking.objectives())
    losses.push_back(objective.loss(trial.scores[losses.size()]));
  Result result = Result::of(losses);
  if (has(job::Status::pruned)) result.pruned_at = 0;
  return result;
}

std::vector<EarlierTrial> trials_of_sweep(const results::Selection& selection,
                                          const std::vector<results::Run>& runs,
                                          const job::SearchSettings& search, const Space& space) {
  job::SearchSettings averaging{.average_over = search.average_over};
  if (const auto own = job::read_manifest(selection.sweep).search)
    std::ranges::copy(own->average_over, std::back_inserter(averaging.average_over));
  // A key that the new search draws is no longer averaged over.
  for (const Dimension& dimension : space.dimensions) {
    for (const std::string& key : dimension.keys()) std::erase(averaging.average_over, key);
  }
  const results::Ranking ranking(runs, results::objectives_of(search), averaging);
  std::vector<EarlierTrial> trials;
  for (const results::ScoredTrial& trial : ranking.trials()) {
    const std::optional<Result> result = result_of(ranking, trial);
    Overrides swept = EarlierRun(selection.sweep, *trial.runs.front()).place_in(space);
    if (result && !swept.empty()) trials.push_back({std::move(swept), *result});
  }
  return trials;
}

}  // namespace

std::vector<EarlierTrial> earlier_trials(const Path& root, job::SearchSettings& search,
                                         const Space& space) {
  if (search.start_from.empty()) return {};
  results::RunDatabase database(root);
  database.refresh();
  std::vector<EarlierTrial> all;
  std::set<std::string> taken;
  for (std::string& name : search.start_from) {
    try {
      const results::Selection selection = database.select(name);
      std::vector<results::Run> runs = database.runs(selection.sweep.name(), selection.index);
      if (std::erase_if(runs, [&](const auto& run) { return !taken.insert(run.name()).second; }) >
          0)
        throw UsageError("it names runs that another entry names too.");
      // This refuses a metric that no run has, and suggests another.
      for (const job::Goal& goal : search.goals()) results::Objective::by(goal.metric, runs);
      const std::vector<EarlierTrial> trials = trials_of_sweep(selection, runs, search, space);
      const auto scored = std::ranges::count_if(
          trials, [](const EarlierTrial& trial) { return !std::isnan(trial.result.loss); });
      if (scored == 0)
        throw UsageError("none of its runs lies in the new space and has ended with a score.");
      tell(fmt::format("the search starts from {} scored trial(s) of {}, which has {} run(s)",
                       scored, name, runs.size()));
      all.insert(all.end(), trials.begin(), trials.end());
      name = selection.index ? runs.front().name() : selection.sweep.name();
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("sweeper.start_from={}: {}", name, error.what()));
    }
  }
  return all;
}

}  // namespace xrun::runner
