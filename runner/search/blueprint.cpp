#include "runner/search/blueprint.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "base/text.hpp"
#include "launchers/probe.hpp"
#include "runner/search/sampler.hpp"
#include "xrun/config/resolve.hpp"
#include "xrun/config/yaml.hpp"
#include "xrun/error.hpp"

namespace xrun::runner {
namespace {

using config::Value;
using launchers::list_of;

constexpr std::size_t most_bases = 2000;

Overrides lines_of(const Value& list) {
  Overrides lines;
  for (const Value& line : list.as_list()) lines.push_back(line.as_string());
  return lines;
}

Overrides operator+(Overrides first, const Overrides& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

Blueprint::Blueprint(Space space, const Task& task, TaskComposer& composer,
                     config::SecretHider& secrets)
    : space_(std::move(space)) {
  std::vector<Overrides> combinations(1);
  for (const Dimension& dimension : space_.dimensions) {
    const auto picks_group = [&](const std::string& line) {
      return composer.is_group_override(space_.fixed, line);
    };
    if (dimension.kind != Dimension::Kind::unordered ||
        std::ranges::none_of(dimension.options.front(), picks_group))
      continue;
    if (combinations.size() * dimension.options.size() > most_bases) {
      throw UsageError(fmt::format(
          "a search takes at most {} combinations of config groups. Sweep fewer of them.",
          most_bases));
    }
    std::vector<Overrides> longer;
    for (const Overrides& combination : combinations) {
      for (const Overrides& option : dimension.options) longer.push_back(combination + option);
    }
    combinations = std::move(longer);
  }
  for (const Overrides& groups : combinations) {
    secrets.hide(bases_[groups] = composer.compose(space_.fixed + groups));
  }
  const Value& choices = bases_.begin()->second.hydra.at("runtime.choices");
  for (Dimension& dimension : space_.dimensions) {
    for (Overrides& option : dimension.options) option = secrets.hide_overrides(option, choices);
  }
  note_variables(serialize() + join(task.command + task.on_restart, " "));
}

// Stores the variables that `text` reads, except those that any combination of groups keeps secret.
void Blueprint::note_variables(const std::string& text) {
  constexpr std::string_view mark = "oc.env:";
  std::set<std::string> names;
  for (std::size_t at = text.find(mark); at != std::string::npos; at = text.find(mark, at)) {
    at = text.find_first_not_of(" '\"\\", at + mark.size());
    std::string name;
    while (at < text.size() && is_word_char(text[at])) name += text[at++];
    if (!name.empty()) names.insert(std::move(name));
  }
  for (const auto& [groups, base] : bases_) {
    config::Resolver resolver(base, {});
    std::erase_if(names, [&](const std::string& name) { return resolver.is_secret(name); });
  }
  for (const std::string& name : names) {
    const char* value = std::getenv(name.c_str());
    variables_[name] = value != nullptr ? std::optional<std::string>(value) : std::nullopt;
  }
}

config::Composition Blueprint::compose(const Task& task, const Overrides& swept) const {
  for (const auto& entry : bases_) {
    const Overrides& groups = entry.first;
    Overrides values = swept;
    const auto erased = std::erase_if(values, [&groups](const std::string& line) {
      return std::ranges::count(groups, line) > 0;
    });
    if (erased != groups.size()) continue;
    config::Composition composition = entry.second;
    task.program->amend(composition, values);
    return composition;
  }
  throw Error("the search's files hold no config for a trial; they are damaged");
}

std::vector<Overrides> Blueprint::probes() const {
  const std::size_t dimensions = space_.dimensions.size();
  std::vector<Overrides> trials{space_.overrides_at(Point(dimensions, 1))};
  const auto add_with = [&](const Overrides& chosen) {
    trials.push_back(space_.overrides_at(space_.point_of(chosen)));
  };
  for (const auto& [groups, base] : bases_) add_with(groups);
  for (const Dimension& dimension : space_.dimensions) {
    if (dimension.kind == Dimension::Kind::unordered)
      std::ranges::for_each(dimension.options, add_with);
  }
  return trials;
}

std::string Blueprint::serialize() const {
  Value::List dimensions;
  for (const Dimension& each : space_.dimensions) {
    Value::List options;
    std::ranges::transform(each.options, std::back_inserter(options), list_of);
    dimensions.emplace_back(Value::Map{{"key", each.key},
                                       {"kind", static_cast<int>(each.kind)},
                                       {"low", each.low},
                                       {"high", each.high},
                                       {"log", each.is_logarithmic},
                                       {"options", Value(options)}});
  }
  Value::List bases;
  for (const auto& [groups, base] : bases_) {
    bases.emplace_back(Value::Map{{"groups", list_of(groups)},
                                  {"overrides", list_of(base.overrides)},
                                  {"config", base.config},
                                  {"hydra", base.hydra},
                                  {"xrun", base.xrun}});
  }
  Value::Map variables;
  for (const auto& [name, value] : variables_)
    variables.emplace_back(name, value ? Value(*value) : Value());
  return config::to_yaml(Value(Value::Map{{"dimensions", Value(dimensions)},
                                          {"bases", Value(bases)},
                                          {"variables", Value(variables)}}));
}

Blueprint Blueprint::parse(const std::string& yaml, const std::string& source) {
  const Value stored = config::parse_yaml(yaml, source);
  Blueprint blueprint;
  for (const Value& each : stored.at("dimensions").as_list()) {
    Dimension dimension{static_cast<Dimension::Kind>(each.at("kind").as_int()),
                        each.at("key").as_string(), each.at("low").as_double(),
                        each.at("high").as_double(), each.at("log").as_bool()};
    std::ranges::transform(each.at("options").as_list(), std::back_inserter(dimension.options),
                           lines_of);
    blueprint.space_.dimensions.push_back(std::move(dimension));
  }
  for (const Value& base : stored.at("bases").as_list()) {
    blueprint.bases_[lines_of(base.at("groups"))] = {
        base.at("config"), base.at("hydra"), base.at("xrun"), lines_of(base.at("overrides"))};
  }
  for (const auto& [name, value] : stored.at("variables").as_map()) {
    blueprint.variables_[name.text()] =
        value.is_null() ? std::nullopt : std::optional(value.as_string());
  }
  return blueprint;
}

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
  const Blueprint blueprint(Space::of(overrides), plan.task(), composer, plan.secrets());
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
