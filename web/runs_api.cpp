#include "web/answers.hpp"

namespace xrun::web {
namespace {

// A spec that was damaged after it was indexed must not hide the runs beside it.
int world_size_of(const results::Run& run, const job::SweepDir& sweep) {
  try {
    return job::read_spec(sweep.spec(run.index)).resources.world_size();
  } catch (const Error&) {
    return static_cast<int>(run.ranks.size());
  }
}

Json details_of(const results::Run& run, const job::SweepDir& sweep) {
  Json settings = Json::array();
  const results::RunValues values(run);
  for (const results::Column& key : values.columns(results::Column::Kind::config)) {
    const config::Value value = values[key];
    settings.push_back(
        Json::array({key.name, value.is_null() ? "null" : results::plain_text(value)}));
  }
  Json metrics = Json::array();
  Json moving = Json::array();
  for (const std::string& name : ranked_metrics(results::metric_names({&values, 1}))) {
    const job::SeriesSummary& summary = run.summaries.at(name);
    metrics.push_back(Json::array({name, cell_of(summary.last)}));
    if (summary.min < summary.max) moving.push_back(name);
  }
  Json attempts = Json::array();
  for (const job::Attempt& attempt : job::read_history({run.dir}).attempts) {
    attempts.push_back({{"started", attempt.started},
                        {"ended", attempt.ended},
                        {"ranks", attempt.ranks},
                        {"failure", attempt.failure}});
  }
  Json json = names_of(run);
  json.update({{"launcher", run.launcher},
               {"dir", run.dir.string()},
               {"overrides", run.overrides},
               {"note", run.note},
               {"commit", run.commit},
               {"world_size", world_size_of(run, sweep)},
               {"repeat", results::repeat_command(run.id, sweep)},
               {"started", run.started},
               {"ended", run.ended},
               {"failure", run.failure},
               {"attempts", attempts},
               {"config", settings},
               {"metrics", metrics},
               {"moving", moving}});
  return json;
}

// The library writes a value that is not finite as null.
Json points_of(const std::vector<results::CurvePoint>& points) {
  Json steps = Json::array();
  Json values = Json::array();
  for (const results::CurvePoint& point : points) {
    steps.push_back(point.step);
    values.push_back(point.value);
  }
  return {{"steps", std::move(steps)}, {"values", std::move(values)}};
}

}  // namespace

Response Api::details(const Request& request) {
  Json all = Json::array();
  for (const results::Run& run : named_runs(request))
    all.push_back(details_of(run, {root_ / run.sweep}));
  return json_response(all);
}

Response Api::curves(const Request& request) {
  const std::string metric = request.text("metric");
  const StepRange range{request.number("from", INT64_MIN), request.number("to", INT64_MAX)};
  Json all = Json::array();
  for (const results::Run& run : named_runs(request)) {
    const Drawing drawing = curves_.draw(run, metric, range);
    Json& curve = all.emplace_back(points_of(drawing.points));
    curve["run"] = run.name();
    if (!drawing.means.empty()) curve["means"] = points_of(drawing.means);
  }
  return json_response(all);
}

}  // namespace xrun::web
