#include "runner/search/settings.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "config/limits.hpp"
#include "launchers/settings.hpp"
#include "runner/programs/hydra_plugins.hpp"
#include "xrun/config/resolve.hpp"
#include "xrun/error.hpp"

namespace xrun::runner {
namespace {

using config::Value;

// Returns the value's position among its key's words, or 0 if the key has none.
int check_setting(const std::string& name, const Value& value) {
  const auto found = sweeper_keys().find(name);
  if (found == sweeper_keys().end()) {
    std::vector<std::string> names;
    for (const auto& [known, words] : sweeper_keys()) names.push_back(known);
    value.place().fail(
        fmt::format("no sweeper has the setting '{}'.{}", name, did_you_mean(name, names)));
  }
  const std::vector<std::string>& words = found->second;
  const auto word = std::ranges::find(words, value.text());
  if (!words.empty() && word == words.end()) {
    launchers::refuse_setting(name == "name" ? "sweeper" : "sweeper." + name, value,
                              "one of " + join(words, ", "));
  }
  return static_cast<int>(word - words.begin());
}

void apply_setting(job::SearchSettings& search, const std::string& name, const Value& value) {
  using launchers::whole_setting;
  const int position = check_setting(name, value);
  const std::string key = "sweeper." + name;
  if (name == "name") {
    search.sweeper = static_cast<job::Sweeper>(position);
  } else if (name == "trials") {
    search.trials = trials_setting(value);
  } else if (name == "metric") {
    search.metric = launchers::text_setting(key, value);
  } else if (name == "direction") {
    search.maximize = value.as_string() == "maximize";
  } else if (name == "reduce") {
    search.reduce_best = value.as_string() == "best";
  } else if (name == "pruner") {
    search.pruner = static_cast<job::PrunerKind>(position);
  } else if (name == "seed") {
    search.seed = whole_setting(key, value, 0);
  } else if (name == "parallel") {
    search.parallel = whole_setting(key, value, 1);
  } else if (name == "startup_trials") {
    search.startup_trials = whole_setting(key, value, 1);
  } else if (name == "first_report") {
    search.first_report = whole_setting(key, value, 1);
  } else if (name == "factor") {
    search.factor = whole_setting(key, value, 2);
  }
}

}  // namespace

const std::map<std::string, std::vector<std::string>>& sweeper_keys() {
  // The words of `name` and `pruner` are in the order of their enums.
  static const std::map<std::string, std::vector<std::string>> keys = {
      {"name", {"grid", "random", "tpe"}},
      {"trials", {}},
      {"metric", {}},
      {"direction", {"minimize", "maximize"}},
      {"reduce", {"last", "best"}},
      {"pruner", {"none", "asha", "median"}},
      {"seed", {}},
      {"parallel", {}},
      {"startup_trials", {}},
      {"first_report", {}},
      {"factor", {}},
  };
  return keys;
}

int trials_setting(const Value& value) {
  const int trials = launchers::whole_setting("sweeper.trials", value, 1);
  if (std::cmp_greater(trials, config::max_jobs)) {
    launchers::refuse_setting("sweeper.trials", value, fmt::format("at most {}", config::max_jobs));
  }
  return trials;
}

std::optional<job::SearchSettings> search_settings(const config::Composition& composition,
                                                   bool multirun, bool returns_value) {
  // Only the sweeper's settings are resolved here, because the launcher's may depend on a job.
  config::Composition reduced = composition;
  Value written = composition.xrun.at("sweeper");
  if (multirun) translate_sweeper(composition, written);
  reduced.xrun = Value(Value::Map{{"sweeper", written}});
  const Value frozen = config::Resolver(reduced, {}).frozen_xrun();

  job::SearchSettings search{.seed = std::stoi(random_hex(7), nullptr, 16)};
  for (const auto& [key, value] : frozen.at("sweeper").as_map()) {
    if (!value.is_null()) apply_setting(search, key.text(), value);
  }
  const bool is_grid = search.sweeper == job::Sweeper::grid;
  const bool prunes = search.pruner != job::PrunerKind::none;
  if (search.metric.empty()) {
    const Value* optimized = composition.config.find("optimized_metric");
    if (optimized != nullptr && optimized->is_string() && (!is_grid || prunes)) {
      search.metric = config::Resolver(composition, {}).frozen_text("${optimized_metric}");
    } else if (returns_value && !is_grid && !prunes) {
      search.metric = "return";
    } else if (search.sweeper == job::Sweeper::tpe || prunes) {
      throw UsageError(
          "the search needs a metric to go by. Add sweeper.metric=NAME, such as val/loss.");
    }
  }
  if (is_grid && (search.metric.empty() || !multirun)) return std::nullopt;
  return search;
}

}  // namespace xrun::runner
