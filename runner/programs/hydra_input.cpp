#include "runner/programs/hydra_input.hpp"

#include <algorithm>

#include "xrun/config/override.hpp"

namespace xrun::runner {
namespace {

using config::Value;

// Its launcher and sweeper are left out, so that the script needs neither plugin.
Value primary_config(const config::Composition& composition, config::Resolver& resolver) {
  Value hydra{Value::Map()};
  for (const char* key :
       {"job.name", "job.chdir", "job.env_set", "job.num", "job.id", "job_logging", "hydra_logging",
        "output_subdir", "verbose", "callbacks", "searchpath"}) {
    const Value* value = composition.hydra.find(key);
    if (value && !value->is_missing()) hydra.set(key, *value);
  }
  hydra = resolver.with_time_settled(hydra);
  hydra.set("mode", "RUN");
  hydra.set("overrides.task", composition.hydra.at("overrides.task"));
  Value::Map choices = composition.hydra.at("runtime.choices").as_map();
  std::erase_if(choices,
                [](const auto& entry) { return entry.first.text().starts_with("hydra/"); });
  hydra.set("runtime.choices", Value(std::move(choices)));

  // Otherwise Hydra merges its default logging into ours.
  Value::List defaults{"_self_"};
  for (const char* group : {"override hydra/job_logging", "override hydra/hydra_logging"})
    defaults.emplace_back(Value::Map{{group, "none"}});
  Value primary = resolver.with_time_settled(composition.config);
  primary.put("hydra", std::move(hydra));
  primary.put("defaults", Value(std::move(defaults)));
  return primary;
}

Value passed_overrides(const config::Composition& composition) {
  Value::List lines;
  for (const config::Override& override : config::parse_overrides(composition.overrides)) {
    const auto is_under = [&](const char* node) { return override.is_under(node); };
    const bool is_plugins = override.key == "hydra/launcher" || override.key == "hydra/sweeper" ||
                            override.key.starts_with("hydra/sweeper/");
    const auto xruns_own = {"xrun", "hydra.launcher", "hydra.sweeper"};
    if (!is_plugins && std::ranges::none_of(xruns_own, is_under)) lines.emplace_back(override.line);
  }
  lines.emplace_back("hydra.mode=RUN");
  for (const std::string key : {"job.num", "job.id"})
    lines.emplace_back("++hydra." + key + "=" + composition.hydra.at(key).text());
  return Value(std::move(lines));
}

}  // namespace

config::Composition as_script_sees_it(config::Composition composition,
                                      const job::HydraScript& script, int index) {
  Value& hydra = composition.hydra;
  if (hydra.at("job.name").is_missing() && !script.name.empty())
    hydra.set("job.name", config::escape_interpolations(script.name));
  hydra.set("job.num", index);
  hydra.set("job.id", std::to_string(index));
  return composition;
}

Value hydra_input(const job::HydraScript& script, const config::Composition& composition,
                  config::Resolver& resolver) {
  return script.composes() ? passed_overrides(composition) : primary_config(composition, resolver);
}

}  // namespace xrun::runner
