#include "cli/views/search_views.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "base/text.hpp"
#include "cli/views/run_views.hpp"
#include "cli/views/table.hpp"
#include "results/database.hpp"
#include "results/importance.hpp"
#include "xrun/config/json.hpp"

namespace xrun::cli {
namespace {

using results::Ranking;
using results::ScoredTrial;

// A score is marked if it is a mean, over a trial's repeats or over the folds of its one run.
std::string format_score(const Ranking& ranking, const ScoredTrial& trial, std::size_t objective) {
  const std::string& metric = ranking.objectives()[objective].metric;
  const std::int64_t folds = trial.runs.front()->summaries.at(metric).repeats;
  return format_metric(trial.scores[objective]) +
         mark_of_mean(trial.runs.size() > 1 ? std::ssize(trial.runs) : folds);
}

std::string jobs_of(const ScoredTrial& trial) {
  std::vector<std::string> indices;
  indices.reserve(trial.runs.size());
  for (const results::Run* run : trial.runs) indices.push_back(std::to_string(run->index));
  return join(indices, ",");
}

std::string render_improvements(const Ranking& ranking, const Screen& screen) {
  std::vector<Row> rows;
  double record = HUGE_VAL;
  bool has_repeats = false;
  for (const ScoredTrial& trial : ranking.trials()) {
    const double loss = ranking.objectives().front().loss(trial.scores.front());
    if (!trial.has_succeeded || loss >= record) continue;
    record = loss;
    has_repeats = trial.runs.size() > 1;
    rows.push_back({{jobs_of(trial)}, {format_score(ranking, trial, 0)}, {join(trial.swept, " ")}});
  }
  return render_table({has_repeats ? "jobs" : "trial", "best so far", "at"}, rows, screen);
}

std::string render_front(const Ranking& ranking, const std::vector<const ScoredTrial*>& front,
                         const Screen& screen) {
  std::vector<std::string> header{"#", "id"};
  for (const results::Objective& each : ranking.objectives()) header.push_back(each.column());
  header.emplace_back("at");
  std::vector<Row> rows;
  for (const ScoredTrial* trial : front) {
    Row& row =
        rows.emplace_back(Row{{jobs_of(*trial)}, {ranking.best_run(*trial).id, Colour::dim}});
    for (std::size_t i = 0; i < trial->scores.size(); ++i)
      row.push_back({format_score(ranking, *trial, i)});
    row.push_back({join(trial->swept, " ")});
  }
  return fmt::format("\n{} the {} trial(s) that no other beats\n{}",
                     screen.paint("Pareto front:", Colour::bold), front.size(),
                     render_table(header, std::move(rows), screen));
}

std::string render_importance(const results::Importance& importance, const Screen& screen) {
  constexpr double widest_bar = 30;
  std::vector<Row> rows;
  const auto add = [&](const std::string& name, double share, Colour colour) {
    const std::string bar(static_cast<std::size_t>(std::lround(share * widest_bar)), '#');
    rows.push_back({{name, colour}, {fmt::format("{:3.0f}%", 100 * share), colour}, {bar, colour}});
  };
  double rest = 1;
  for (const auto& [name, share] : importance.keys) {
    add(name, share, Colour::plain);
    rest -= share;
  }
  if (rest >= 0.005) add("(keys together)", rest, Colour::dim);
  return fmt::format("\n{} each key's share of the variance of {}, over {} trials\n{}",
                     screen.paint("what mattered:", Colour::bold), printable(importance.metric),
                     importance.trials, render_table({}, std::move(rows), screen));
}

std::string importance_as_json(const std::vector<results::Importance>& all) {
  using config::Value;
  Value::Map by_metric;
  for (const results::Importance& each : all) {
    Value::Map shares;
    for (const auto& [name, share] : each.keys)
      shares.emplace_back(name, std::round(share * 1e4) / 1e4);
    by_metric.emplace_back(each.metric, Value(std::move(shares)));
  }
  return config::to_json(Value(std::move(by_metric)));
}

}  // namespace

std::string render_best(const job::SweepDir& dir, const Ranking& ranking, const Screen& screen) {
  const std::vector<const ScoredTrial*> best = ranking.best_trials();
  if (best.empty()) return "";
  if (ranking.objectives().size() > 1) return render_front(ranking, best, screen);
  const ScoredTrial& trial = *best.front();
  const results::Run& run = ranking.best_run(trial);
  return fmt::format("\n{}\n{} run {}, with {} {} at {}\nTo repeat it: {}\n",
                     render_improvements(ranking, screen), screen.paint("best:", Colour::bold),
                     run.id, printable(ranking.objectives().front().metric),
                     format_score(ranking, trial, 0), printable(join(trial.swept, " ")),
                     results::repeat_command(run.id, dir));
}

std::string render_findings(const job::SweepDir& dir, const std::vector<results::Run>& runs,
                            const std::string& by, const Screen& screen) {
  const job::SweepManifest manifest = job::read_manifest(dir);
  std::string text;
  for (const results::Importance& each : results::importance_of(dir, manifest, runs, by))
    text += render_importance(each, screen);
  return text + render_best(dir, Ranking::of(manifest, runs, by), screen);
}

std::string sweep_as_json(const job::SweepDir& dir, const std::vector<results::Run>& runs,
                          const std::string& by) {
  const job::SweepManifest manifest = job::read_manifest(dir);
  const Ranking ranking = Ranking::of(manifest, runs, by);
  std::set<int> best;
  for (const ScoredTrial* trial : ranking.best_trials())
    best.insert(ranking.best_run(*trial).index);
  const std::string importance =
      importance_as_json(results::importance_of(dir, manifest, runs, by));
  std::string text;
  for (const results::Run& run : runs) {
    const std::string line = results::to_json_line(run, true);
    text += fmt::format(R"({},"is_best":{},"importance":{}}})", line.substr(0, line.rfind('}')),
                        best.contains(run.index), importance) +
            '\n';
  }
  return text;
}

}  // namespace xrun::cli
