#include "runner/search/first_trials.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "runner/search/blueprint.hpp"
#include "runner/search/sampler.hpp"
#include "xrun/error.hpp"

namespace xrun::runner {

std::vector<std::string> sample_overrides(const config::SearchSpace& space) {
  Overrides lines;
  for (const config::Override& override : space.overrides) {
    if (override.sweep && override.sweep->kind == config::Space::Kind::interval) {
      lines.push_back(override.left_side() + "=" + config::Element::of(override.sweep->start).text);
    } else if (const config::Sweep values({space.multirun, {override}}); values.size() > 0) {
      for (std::string& line : values.overrides(0)) lines.push_back(std::move(line));
    }
  }
  return lines;
}

void plan_first_trials(Plan& plan, const job::SearchSettings& search,
                       const config::SearchSpace& overrides, TaskComposer& composer, int count) {
  const Blueprint blueprint(Space::of(overrides), plan.task(), composer);
  if (blueprint.space().dimensions.empty()) {
    throw UsageError(fmt::format(
        "sweeper={} has nothing to search. Add -m and a space, such as 'lr=interval(0,1)'.",
        search.sweeper));
  }
  for (const Overrides& swept : blueprint.probes()) {
    try {
      plan.check(blueprint.compose(plan.task(), swept));
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("in a trial with {}: {}", join(swept, " "), error.what()));
    }
  }
  const auto sampler = make_sampler(search, blueprint.space());
  for (int trial = 0; trial < count; ++trial) {
    const Overrides swept = sampler->ask(trial);
    plan.add(blueprint.compose(plan.task(), swept), swept);
  }
  plan.set_search(search, blueprint.serialize());
}

}  // namespace xrun::runner
