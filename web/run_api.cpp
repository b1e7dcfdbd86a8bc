// All that the page shows of single runs, but for their curves and files.

#include <ranges>

#include "job/sweep.hpp"
#include "web/api.hpp"
#include "web/cells.hpp"
#include "web/scrollback.hpp"

namespace xrun::web {
namespace {

using job::Json;

std::optional<job::Failure> as_shown(std::optional<job::Failure> failure) {
  if (failure) failure->log = Scrollback::render(failure->log);
  return failure;
}

// A spec that was damaged after it was indexed must not hide the runs beside it.
std::optional<job::JobSpec> spec_of(const results::Run& run, const job::SweepDir& sweep) {
  try {
    return job::read_spec(sweep.spec(run.index));
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string reason_for_waiting(const results::Run& run, const job::SweepDir& sweep) {
  if (run.status != job::Status::queued) return "";
  job::SweepState records(sweep, run.index + 1);
  records.refresh();
  if (const std::string& detail = records[run.index].detail; !detail.empty()) return detail;
  const auto spec = spec_of(run, sweep);
  return run.index > 0 && spec && spec->is_local() ? "earlier jobs of its sweep come first" : "";
}

int world_size_of(const results::Run& run, const job::SweepDir& sweep) {
  const auto spec = spec_of(run, sweep);
  return spec ? spec->resources.world_size() : static_cast<int>(run.ranks.size());
}

Json details_of(const results::Run& run, const job::SweepDir& sweep) {
  Json settings = Json::array();
  const results::RunValues values(run);
  for (const results::Column& key : values.columns(results::Column::Kind::config)) {
    settings.push_back(Json::array({key.name, literal_of(values[key])}));
  }
  Json metrics = Json::array();
  Json moving = Json::array();
  for (const std::string& name : ranked_metrics(results::metric_names({&values, 1}))) {
    const job::SeriesSummary& summary = run.summaries.at(name);
    metrics.push_back(Json::array({name, cell_of(summary.last), summary.repeats}));
    if (summary.min < summary.max) moving.push_back(name);
  }
  Json attempts = Json::array();
  for (const job::Attempt& attempt : job::read_history({run.dir}).attempts) {
    attempts.push_back({{"started", attempt.started},
                        {"ended", attempt.ended},
                        {"ranks", attempt.ranks},
                        {"failure", as_shown(attempt.failure)}});
  }
  Json json = names_of(run);
  json.update({{"launcher", run.launcher},
               {"dir", run.dir.string()},
               {"overrides", run.overrides},
               {"note", run.note},
               {"notices", run.notices},
               {"commit", run.commit},
               {"world_size", world_size_of(run, sweep)},
               {"repeat", results::repeat_command(run.id, sweep)},
               {"started", run.started},
               {"ended", run.ended},
               {"failure", as_shown(run.failure)},
               {"waiting", reason_for_waiting(run, sweep)},
               {"parent_id", run.parent},
               {"attempts", attempts},
               {"config", settings},
               {"metrics", metrics},
               {"moving", moving}});
  return json;
}

}  // namespace

Response Api::details(const Request& request) {
  constexpr std::size_t most_children = 200;
  Json all = Json::array();
  for (const results::Run& run : named_runs(request)) {
    Json& json = all.emplace_back(details_of(run, {root_ / run.sweep}));
    if (request.text("family").empty()) continue;
    const std::scoped_lock lock(mutex_);
    const std::vector<results::Run> parents =
        run.parent.empty() ? std::vector<results::Run>() : database_.runs_with_id(run.parent);
    const std::vector<results::Run> children = database_.children_of(run.id);
    json["family"] = {{"parent", parents.empty() ? Json() : names_of(parents.front())},
                      {"children", Json::array()},
                      {"total", children.size()}};
    for (const results::Run& child : children | std::views::take(most_children))
      json["family"]["children"].push_back(names_of(child));
  }
  return json_response(all);
}

}  // namespace xrun::web
