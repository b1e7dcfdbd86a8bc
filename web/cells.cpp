#include "web/cells.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.hpp"
#include "results/columns.hpp"
#include "results/metric_kinds.hpp"

namespace xrun::web {

using job::Json;

Response json_response(const Json& json) {
  return {.type = "application/json", .body = job::to_line(json)};
}

Json cell_of(const config::Value& value) {
  constexpr double most_exact = 0x1p53;
  if (value.is_null()) return nullptr;
  if (value.is_bool()) return value.as_bool() ? "true" : "false";
  if (!value.is_number() || value.is_big_int()) return value.text();
  const double number = value.as_double();
  if (value.is_int())
    return std::abs(number) < most_exact ? Json(value.as_int()) : Json(value.text());
  if (std::isfinite(number)) return number;
  return std::isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
}

Json names_of(const results::Run& run) {
  return {{"name", run.name()},   {"id", run.id},
          {"sweep", run.sweep},   {"index", run.index},
          {"status", run.status}, {"swept", run.swept},
          {"tags", run.tags},     {"sweep_name", run.sweep_name}};
}

std::vector<std::string> ranked_metrics(const std::vector<std::string>& names) {
  std::vector<std::string> ranked = results::main_metrics(names, names.size());
  const std::set<std::string> main(ranked.begin(), ranked.end());
  std::ranges::copy_if(names, std::back_inserter(ranked),
                       [&](const std::string& name) { return !main.contains(name); });
  return ranked;
}

}  // namespace xrun::web
