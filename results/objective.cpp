#include "results/objective.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "results/query.hpp"

namespace xrun::results {

Objective Objective::by(std::string_view text, const std::vector<Run>& runs) {
  const Catalog catalog{.metrics = metrics_of(runs)};
  const std::string name(without_minus(text));
  const bool names_reduction =
      name.starts_with("last(") || name.starts_with("min(") || name.starts_with("max(");
  // A bare name could also be one of xrun's own keys, such as `duration`.
  const Column column = catalog.find(names_reduction ? name : fmt::format("last({})", name));
  return {column.name, text.starts_with('-'), column.kind};
}

double Objective::score(const job::SeriesSummary& summary) const {
  const double extreme = reduction == Column::Kind::max ? summary.max : summary.min;
  const double value = reduction == Column::Kind::last ? summary.last : extreme;
  return std::isfinite(value) ? value : NAN;
}

double Objective::score(const Run& run) const {
  const auto found = run.summaries.find(metric);
  return found == run.summaries.end() ? NAN : score(found->second);
}

std::string Objective::column() const {
  if (reduction == Column::Kind::last) return metric;
  return fmt::format("{}({})", reduction == Column::Kind::max ? "max" : "min", metric);
}

std::vector<Objective> objectives_of(const job::SearchSettings& search) {
  std::vector<Objective> objectives;
  for (const auto& [metric, maximize] : search.goals()) {
    const auto best = maximize ? Column::Kind::max : Column::Kind::min;
    objectives.push_back({metric, maximize, search.reduce_best ? best : Column::Kind::last});
  }
  return objectives;
}

std::vector<std::string> metrics_of(const std::vector<Run>& runs) {
  std::set<std::string> names;
  for (const Run& run : runs) {
    for (const auto& [name, summary] : run.summaries) names.insert(name);
  }
  return {names.begin(), names.end()};
}

}  // namespace xrun::results
