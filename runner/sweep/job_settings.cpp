#include "runner/sweep/job_settings.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "launchers/settings.hpp"
#include "results/database.hpp"

namespace xrun::runner {

using config::Value;

Path root_of(config::Composition composition) {
  const Value* root = composition.xrun.find("root");
  if (root == nullptr || root->is_null()) return results::runs_root();
  // The other settings may need a job to be resolved.
  composition.xrun = Value(Value::Map{{"root", *root}});
  const Value frozen = config::Resolver(composition, {}).frozen_xrun();
  return results::runs_root(launchers::text_setting("xrun.root", frozen.at("root")));
}

void refuse_unknown_settings(const Value& settings) {
  const std::vector<std::string> known{"launcher", "sweeper", "root", "secrets", "snapshot"};
  for (const auto& [key, value] : settings.as_map()) {
    if (std::ranges::find(known, key.text()) != known.end()) continue;
    value.place().fail(
        fmt::format("xrun has no setting '{}'.{}", key.text(), did_you_mean(key.text(), known)));
  }
}

void refuse_stored_secrets(const job::JobSpec& spec, const config::Composition& composition,
                           config::Resolver& resolver) {
  const auto check = [&](std::string_view map, const std::string& name, const std::string& value) {
    if (!resolver.is_secret(name) || contains(value, "${oc.env:")) return;
    throw UsageError(fmt::format(
        "{1}.{0} is a secret, and xrun stores none. Export {0} instead; where jobs do not "
        "inherit your environment, add 'launcher.env.{0}=${{oc.env:{0}}}'.",
        name, map));
  };
  for (const auto& [name, value] : spec.resources.env) check("launcher.env", name, value);
  const Value* set_by_hydra = composition.hydra.find("job.env_set");
  if (!set_by_hydra || !set_by_hydra->is_map()) return;
  for (const auto& [name, value] : set_by_hydra->as_map())
    check("hydra.job.env_set", name.text(), value.text());
}

}  // namespace xrun::runner
