#include "cli/views/search_summary.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/text.hpp"
#include "cli/views/table.hpp"
#include "results/database.hpp"
#include "runner/search/trial.hpp"

namespace xrun::cli {

std::string render_search(const job::SweepDir& dir, const std::vector<results::Run>& runs,
                          const Screen& screen) {
  const auto search = job::read_manifest(dir).search;
  if (!search) return "";
  const runner::Objective objective(*search);
  const results::Run* best = nullptr;
  double best_score = 0;
  std::vector<Row> improvements;
  for (const results::Run& run : runs) {
    const auto found = run.summaries.find(objective.metric);
    if (run.status != job::Status::succeeded || found == run.summaries.end()) continue;
    const double score =
        objective.score({found->second.last, found->second.min, found->second.max});
    const bool is_better = best == nullptr || objective.loss(score) < objective.loss(best_score);
    if (std::isnan(score) || !is_better) continue;
    best = &run;
    best_score = score;
    improvements.push_back(
        {{std::to_string(run.index)}, {format_metric(score)}, {join(run.swept, " ")}});
  }
  if (best == nullptr) return "";
  return fmt::format("\n{}\n{} run {}, with {} {} at {}\nTo repeat it: {}\n",
                     render_table({"trial", "best so far", "at"}, improvements, screen),
                     screen.paint("best:", Colour::bold), best->id, printable(search->metric),
                     format_metric(best_score), printable(join(best->swept, " ")),
                     results::repeat_command(best->id, dir));
}

}  // namespace xrun::cli
