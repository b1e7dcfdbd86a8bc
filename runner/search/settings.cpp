#include "runner/search/settings.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "config/limits.hpp"
#include "job/repeats.hpp"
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

// Returns the items of a setting that is one value or a list of them.
Value::List items_of(const Value* setting) {
  if (setting == nullptr || setting->is_null()) return {};
  return setting->is_list() ? setting->as_list() : Value::List{*setting};
}

std::vector<std::string> texts_of(const std::string& key, const Value* setting) {
  std::vector<std::string> texts;
  for (const Value& item : items_of(setting)) {
    texts.push_back(launchers::text_setting(key, item));
    if (std::ranges::count(texts, texts.back()) > 1)
      setting->place().fail(fmt::format("{} has '{}' twice. Give it once.", key, texts.back()));
  }
  return texts;
}

// Returns the metrics of a search that names none.
std::vector<std::string> implied_metrics(const config::Composition& composition, bool returns_value,
                                         std::size_t directions) {
  const Value* optimized = composition.config.find("optimized_metric");
  if (optimized != nullptr && optimized->is_string() && directions < 2)
    return {config::Resolver(composition, {}).frozen_text("${optimized_metric}")};
  std::vector<std::string> metrics;
  if (optimized != nullptr && optimized->is_list()) {
    for (std::size_t i = 0; i < optimized->as_list().size(); ++i) {
      metrics.push_back(config::Resolver(composition, {})
                            .frozen_text(fmt::format("${{optimized_metric.{}}}", i)));
    }
  } else if (returns_value && directions < 2) {
    metrics.emplace_back("return");
  } else if (returns_value) {
    while (metrics.size() < directions) metrics.push_back(fmt::format("return/{}", metrics.size()));
  }
  return metrics;
}

// One direction holds for all metrics.
void set_goals(job::SearchSettings& search, const std::vector<std::string>& metrics,
               const Value* direction) {
  const Value::List directions = items_of(direction);
  if (directions.size() > 1 && directions.size() != metrics.size()) {
    direction->place().fail(
        fmt::format("the search has {} directions and {} metric(s). Give a metric for each, as in "
                    "sweeper.metric=[val/acc,latency].",
                    directions.size(), metrics.size()));
  }
  for (const Value& word : directions) check_setting("direction", word);
  const auto maximizes = [&](std::size_t i) {
    return !directions.empty() && directions[i % directions.size()].text() == "maximize";
  };
  search.metric = metrics.empty() ? "" : metrics.front();
  search.maximize = maximizes(0);
  for (std::size_t i = 1; i < metrics.size(); ++i)
    search.more_goals.push_back({metrics[i], maximizes(i)});
}

void refuse_conflicts(const job::SearchSettings& search) {
  const bool prunes = search.pruner != job::PrunerKind::none;
  if (search.metric.empty() && (search.sweeper == job::Sweeper::tpe || prunes)) {
    throw UsageError(
        "the search needs a metric to go by. Add sweeper.metric=NAME, such as val/loss.");
  }
  if (prunes && !search.more_goals.empty()) {
    throw UsageError(
        "a pruner compares trials by one metric, and this search has several objectives. Add "
        "sweeper.pruner=none, or keep one of them.");
  }
  if (!search.start_from.empty() && search.sweeper != job::Sweeper::tpe) {
    throw UsageError(fmt::format(
        "sweeper={} learns from no results, so it cannot obey sweeper.start_from. Add sweeper=tpe.",
        search.sweeper));
  }
}

// set_goals() takes `metric` and `direction`.
void apply_setting(job::SearchSettings& search, const std::string& name, const Value& value) {
  using launchers::whole_setting;
  if (name == "direction") return;
  const int position = check_setting(name, value);
  const std::string key = "sweeper." + name;
  if (name == "name") {
    search.sweeper = static_cast<job::Sweeper>(position);
  } else if (name == "trials") {
    search.trials = trials_setting(value);
  } else if (name == "average_over") {
    search.average_over = texts_of(key, &value);
    std::ranges::transform(search.average_over, search.average_over.begin(), job::key_of);
  } else if (name == "start_from") {
    search.start_from = texts_of(key, &value);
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
      {"average_over", {}},
      {"start_from", {}},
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
  const Value* direction = frozen.find("sweeper.direction");
  const std::size_t directions = items_of(direction).size();
  std::vector<std::string> metrics = texts_of("sweeper.metric", frozen.find("sweeper.metric"));
  if (metrics.empty() && (!is_grid || prunes || directions > 1))
    metrics = implied_metrics(composition, returns_value && !prunes, directions);
  set_goals(search, metrics, direction);
  refuse_conflicts(search);
  if (is_grid && (!multirun || (metrics.empty() && search.average_over.empty())))
    return std::nullopt;
  return search;
}

std::string describe_search(const job::SearchSettings& search) {
  std::vector<std::string> goals;
  for (const auto& [metric, maximize] : search.goals())
    goals.push_back(fmt::format("{} {}", maximize ? "maximize" : "minimize", metric));
  std::string text = fmt::format("a {} search of {} trials", search.sweeper, search.trials);
  if (!goals.empty()) text += " to " + join(goals, " and ");
  if (search.average_over.empty()) return text;
  return text + fmt::format(", each the mean of {} jobs over {}", search.repeats,
                            join(search.average_over, " and "));
}

}  // namespace xrun::runner
