#pragma once

#include <map>
#include <optional>
#include <string>

#include "runner/search/space.hpp"
#include "runner/sweep/task.hpp"

namespace xrun::runner {

using Variables = std::map<std::string, std::optional<std::string>>;  // none: unset

// All that it takes to make a search's trials with no config tree at hand, so that later edits to
// the tree reach none of them. Every combination of the swept groups is composed at submission; a
// trial is one of those, with its other values applied on top.
class Blueprint {
 public:
  Blueprint(Space space, const Task& task, TaskComposer& composer);
  static Blueprint parse(const std::string& yaml, const std::string& source);
  std::string serialize() const;

  const Space& space() const { return space_; }
  config::Composition compose(const Task& task, const Overrides& swept) const;
  // The variables that the configs read, secrets aside, as they were at submission.
  const Variables& variables() const { return variables_; }
  // Trials that between them have every combination of groups, every choice and every extreme.
  std::vector<Overrides> probes() const;

 private:
  Blueprint() = default;

  void note_variables(const std::string& text);

  Space space_;
  Variables variables_;
  std::map<Overrides, config::Composition> bases_;  // by the overrides of the groups
};

}  // namespace xrun::runner
