#pragma once

#include <map>
#include <optional>
#include <string>

#include "runner/search/bases.hpp"
#include "runner/search/sampler.hpp"
#include "runner/sweep/plan.hpp"

namespace xrun::runner {

using Variables = std::map<std::string, std::optional<std::string>>;  // no value means unset

// Makes the configs of a search's trials without the config tree, so that later edits to the tree
// reach no trial. It composes every combination of the swept groups at submission. A trial's config
// is one of those, with the other swept values applied on top.
class Blueprint {
 public:
  Blueprint(Space space, const Task& task, TaskComposer& composer, config::SecretHider& secrets);
  static Blueprint parse(const std::string& yaml, const std::string& source);
  std::string serialize() const;

  const Space& space() const { return space_; }
  // The trials that `sweeper.start_from` has found. They are kept, since their runs may be deleted.
  void set_earlier(std::vector<EarlierTrial> trials) { earlier_ = std::move(trials); }
  std::unique_ptr<Sampler> sampler(const job::SearchSettings& search) const {
    return make_sampler(search, space_, earlier_);
  }
  config::Composition compose(const Task& task, const Overrides& swept) const;
  // Returns the variables that the configs read, except secrets, as they were at submission.
  const Variables& variables() const { return variables_; }
  // Returns jobs that together have every combination of groups, every choice and every extreme.
  std::vector<Overrides> probes() const;

 private:
  Blueprint() = default;

  void note_variables(const std::string& text);

  Space space_;
  Variables variables_;
  Bases bases_;
  std::vector<EarlierTrial> earlier_;
};

// Returns the overrides of one possible job of a sweep, whichever sweeper it has.
std::vector<std::string> sample_overrides(const config::SearchSpace& space);

// Checks the whole space, then plans the first job of each of the first `count` trials of a search
// that samples; all but a dry run plan one. The driver makes the others. It fills in what the
// search averages over. All errors are UsageErrors.
void plan_first_trials(Plan& plan, job::SearchSettings& search,
                       const config::SearchSpace& overrides, TaskComposer& composer, int count);

// Does likewise for a grid that is scored, once all of its jobs are planned.
void finish_grid_search(Plan& plan, job::SearchSettings& search,
                        const config::SearchSpace& overrides);

}  // namespace xrun::runner
