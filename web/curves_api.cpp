// The lines of a chart: one for each run, or a mean with a band for each group of runs.

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <ranges>

#include "base/host.hpp"
#include "base/text.hpp"
#include "results/groups.hpp"
#include "web/api.hpp"
#include "web/cells.hpp"

namespace xrun::web {
namespace {

using job::Json;
using results::CurvePoint;

constexpr std::size_t most_drawn = 3000;  // of one line's points
constexpr std::size_t most_grouped = 2000;

results::CurveView view_of(const Request& request) {
  return {request.text("metric"),
          results::x_axis_named(request.text("x")),
          request.number("smooth", 0.0),
          !request.text("split").empty(),
          request.number("from", -HUGE_VAL),
          request.number("to", HUGE_VAL)};
}

// Calls `work` with each number below `count`, on all cores.
void side_by_side(std::size_t count, const std::function<void(std::size_t)>& work) {
  constexpr std::size_t most_threads = 8;
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&] {
    for (std::size_t mine = 0; (mine = next++) < count;) work(mine);
  };
  std::vector<std::future<void>> others;
  while (others.size() + 1 < std::min({count, usable_cores().size(), most_threads}))
    others.push_back(std::async(std::launch::async, take_turns));
  take_turns();
  for (std::future<void>& other : others) other.get();
}

// The library writes a value that is not finite as null.
Json line_of(const results::CurveLine& line, const results::CurveView& view) {
  const auto x_of = [&](std::int64_t step) { return static_cast<double>(step) / view.x_scale(); };
  std::vector<double> xs;
  std::vector<double> values;
  std::vector<double> smoothed;
  std::size_t place = 0;
  for (const CurvePoint point : results::thin_out(line.points, most_drawn)) {
    xs.push_back(x_of(point.step));
    values.push_back(point.value);
    if (line.smoothed.empty()) continue;
    while (line.points[place].step != point.step ||
           (line.points[place].value != point.value && !std::isnan(point.value)))
      ++place;
    smoothed.push_back(line.smoothed[place].value);
  }
  std::vector<double> restarts;
  std::ranges::transform(line.restarts, std::back_inserter(restarts), x_of);
  Json json{{"series", line.series},
            {"repeats", line.repeats},
            {"steps", xs},
            {"values", values},
            {"restarts", restarts}};
  if (!smoothed.empty()) json["smoothed"] = smoothed;
  return json;
}

Json line_of(const std::vector<results::BandPoint>& band, const results::CurveView& view) {
  Json json{{"steps", Json::array()},
            {"values", Json::array()},
            {"deviations", Json::array()},
            {"counts", Json::array()}};
  for (const auto& [step, spread] : band) {
    json["steps"].push_back(static_cast<double>(step) / view.x_scale());
    json["values"].push_back(spread.mean);
    json["deviations"].push_back(spread.deviation);
    json["counts"].push_back(spread.count);
  }
  return json;
}

Json joined(const std::vector<Json>& lists) {
  Json all = Json::array();
  for (const Json& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

std::string label_of(const results::RunGroup& group, const std::vector<std::string>& keys) {
  std::vector<std::string> settings;
  settings.reserve(keys.size());
  for (std::size_t i = 0; i < keys.size(); ++i)
    settings.push_back(keys[i] + '=' + literal_of(group.keys[i]));
  return join(settings, " ");
}

std::vector<results::CurveLine> lines_of(CurveCache& cache, const results::Run& run,
                                         const results::CurveView& view) {
  const auto names = std::views::keys(run.summaries);
  return results::lines_of_run(view, {names.begin(), names.end()}, [&](const auto& part) {
    return cache.lines(run.dir, run.started.value_or(HUGE_VAL), part);
  });
}

void remark_on_x(std::vector<std::string>& remarks, std::size_t lacking, const Request& request) {
  if (lacking > 0)
    remarks.push_back(
        fmt::format("{} run(s) have logged no {} with this metric", lacking, request.text("x")));
}

}  // namespace

Response Api::curves(const Request& request) {
  const results::CurveView view = view_of(request);
  const std::vector<results::Run> runs = named_runs(request);
  std::vector<Json> of_runs(runs.size(), Json::array());
  std::atomic<std::size_t> lacking = 0;
  side_by_side(runs.size(), [&](std::size_t i) {
    for (const results::CurveLine& line : lines_of(curves_, runs[i], view)) {
      of_runs[i].emplace_back(line_of(line, view))["name"] = runs[i].name();
      lacking += line.lacks_x ? 1 : 0;
    }
  });
  std::vector<std::string> remarks;
  remark_on_x(remarks, lacking, request);
  return json_response({{"lines", joined(of_runs)}, {"remarks", remarks}});
}

// Takes the named runs, or else all that the filter leaves.
Response Api::groups(const Request& request) {
  const results::CurveView view = view_of(request);
  const std::vector<std::string> picked = request.list("run");
  const std::vector<std::string> titles = request.list("group");
  auto lock = lock_database();
  results::Query query{
      .where = request.text("where"), .sweep = request.text("sweep"), .limit = most_grouped};
  std::vector<std::string> terms;
  terms.reserve(picked.size());
  for (const std::string& name : picked) terms.push_back(fmt::format("run='{}'", name));
  if (!picked.empty()) query = {.where = join(terms, " or ")};
  const results::Catalog catalog = database_.catalog(query.sweep);
  std::vector<results::Column> keys;
  keys.reserve(titles.size());
  for (const std::string& title : titles) keys.push_back(catalog.find(title));
  results::Page<results::RunValues> page = database_.all_values(query);
  if (page.total > page.runs.size())
    throw UsageError(fmt::format("At most {} runs are grouped, and these are {}. Filter them.",
                                 most_grouped, page.total));
  std::map<std::string, results::Run> by_name;
  for (results::Run& run : database_.query(query).runs) by_name[run.name()] = std::move(run);
  lock.unlock();

  std::vector<std::string> remarks;
  const std::string where = picked.empty() ? query.where : where_of_ticked;
  const auto runs = results::runs_to_group(std::move(page.runs), where, keys, catalog, remarks);
  for (std::string& remark : remarks) remark = replace_all(remark, "--where", "the filter");
  if (const auto count = std::ranges::count_if(runs, std::not_fn(results::has_final_values)))
    remarks.push_back(fmt::format("counted {} run(s) that have not succeeded", count));
  const std::vector<results::RunGroup> groups = results::group_runs(runs, keys);
  if (const auto others = results::keys_that_vary_within(groups, catalog); !others.empty())
    remarks.push_back("the runs of a group also differ in " + join(others, ", "));
  const std::size_t limit =
      std::max<std::size_t>(most_drawn * 3 / std::max<std::size_t>(groups.size(), 3), 500);
  std::vector<Json> of_groups(groups.size(), Json::array());
  std::atomic<std::size_t> lacking = 0;
  side_by_side(groups.size(), [&](std::size_t place) {
    const results::RunGroup& group = groups[place];
    std::mutex mutex;
    std::map<std::string, std::vector<std::vector<CurvePoint>>> by_series;
    side_by_side(group.runs.size(), [&](std::size_t i) {
      const results::Run& run = by_name.at(group.runs[i][results::Column::field("run")].text());
      for (results::CurveLine& line : lines_of(curves_, run, view)) {
        lacking += line.lacks_x ? 1 : 0;
        const std::scoped_lock own(mutex);
        if (!line.points.empty())
          by_series[line.series].push_back(
              std::move(line.smoothed.empty() ? line.points : line.smoothed));
      }
    });
    if (by_series.empty()) by_series.try_emplace(view.metric);
    for (auto& [series, curves] : by_series) {
      const std::size_t count = curves.size();
      of_groups[place]
          .emplace_back(line_of(results::band_along(std::move(curves), limit), view))
          .update({{"name", label_of(group, titles)}, {"series", series}, {"repeats", count}});
    }
  });
  remark_on_x(remarks, lacking, request);
  return json_response({{"lines", joined(of_groups)}, {"remarks", remarks}});
}

}  // namespace xrun::web
