#include "web/api.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "web/answers.hpp"

namespace xrun::web {

std::unique_lock<std::mutex> Api::lock_database() {
  const auto asked = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  // Requests that waited for the lock together share one refresh.
  if (current_as_of_ <= asked) {
    const auto began = std::chrono::steady_clock::now();
    database_.refresh();
    current_as_of_ = began;
  }
  return lock;
}

std::vector<results::Run> Api::named_runs(const Request& request) {
  const auto lock = lock_database();
  std::vector<results::Run> found;
  std::string complaint;
  for (const std::string& name : request.list("run")) {
    try {
      const results::Selection selection = database_.select(name);
      for (results::Run& run : database_.runs(selection.sweep.name(), selection.index.value_or(0)))
        found.push_back(std::move(run));
    } catch (const UsageError& error) {
      complaint = error.what();
    }
  }
  if (found.empty() && !complaint.empty()) throw NotFound(complaint);
  return found;
}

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
  return {{"name", run.name()},   {"id", run.id},       {"sweep", run.sweep}, {"index", run.index},
          {"status", run.status}, {"swept", run.swept}, {"tags", run.tags}};
}

std::vector<std::string> ranked_metrics(const std::vector<std::string>& names) {
  std::vector<std::string> ranked = results::main_metrics(names, names.size());
  const std::set<std::string> main(ranked.begin(), ranked.end());
  std::ranges::copy_if(names, std::back_inserter(ranked),
                       [&](const std::string& name) { return !main.contains(name); });
  return ranked;
}

}  // namespace xrun::web
