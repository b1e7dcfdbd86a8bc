#pragma once

#include <optional>
#include <string>

#include "results/run.hpp"
#include "runner/follow_ups/substitution.hpp"
#include "runner/sweep/plan.hpp"

namespace xrun::runner {

// A run that new jobs follow. It answers their `${from:...}` before they are planned, so no spec
// has such a call. The checkpoint alone stays open, since the run may not have saved it yet.
class Parent {
 public:
  // `sample` is a job of the plan, whose launcher decides where the run's files are seen.
  Parent(results::Run run, Plan& plan, const config::Composition& sample);

  job::ParentLink link(bool is_followed, bool must_succeed) const;
  // These throw a UsageError.
  Task bind(Task task);
  config::Composition bind(const config::Composition& composition, const Program& program);

 private:
  Substitution answers();
  config::Expression answer(const std::string& question);
  config::Expression config_value(const std::string& key);

  results::Run run_;
  job::SweepDir sweep_;
  config::SecretHider& secrets_;
  std::string dir_;  // as the new jobs see it
  std::string why_unseen_;
  std::optional<config::Value> config_;  // frozen; read when it is first needed
  bool is_left_to_script_ = false;       // its script has yet to settle that config
};

// Gives a spec its parent. If the job asks for a checkpoint that can be chosen here and now, this
// does so, once for `parent`. Throws a UsageError if there is none.
void link_to_parent(job::JobSpec& spec, job::ParentLink& parent, bool shares_files);

// Returns a task for a TaskComposer, whose jobs come from a function.
using Compose =
    std::function<config::Composition(config::Composer&, const std::vector<std::string>&)>;
Task composing_with(Compose compose);

// Whether the program is a script that composes its config itself, from the overrides.
bool composes_itself(const Program& program);

}  // namespace xrun::runner
