#pragma once

#include <map>
#include <string>

#include "runner/search/space.hpp"
#include "runner/sweep/task.hpp"

namespace xrun::runner {

// All that it takes to make a search's trials with no config tree at hand, so that later edits to
// the tree reach none of them. Every combination of the swept groups is composed at submission; a
// trial is one of those, with its other values applied on top.
class Blueprint {
 public:
  Blueprint(Space space, TaskComposer& composer);
  static Blueprint parse(const std::string& yaml, const std::string& source);
  std::string serialize() const;

  const Space& space() const { return space_; }
  config::Composition compose(const Task& task, const Overrides& swept) const;
  // Trials that between them have every combination of groups, every choice and every extreme.
  std::vector<Overrides> probes() const;

 private:
  Blueprint() = default;

  Space space_;
  std::map<Overrides, config::Composition> bases_;  // by the overrides of the groups
};

}  // namespace xrun::runner
