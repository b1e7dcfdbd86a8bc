#include "runner/search/summary.hpp"

#include <fmt/format.h>

#include <cmath>

#include "config/text.hpp"
#include "runner/terminal/run_report.hpp"
#include "runner/terminal/table.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::runner {
namespace {

double score_of(const Run& run, const job::SearchSettings& search) {
  const auto found = run.summaries.find(search.metric);
  if (run.status != job::Status::succeeded || found == run.summaries.end()) return NAN;
  if (!search.reduce_best) return found->second.last;
  return search.maximize ? found->second.max : found->second.min;
}

}  // namespace

std::string render_search(const job::SweepDir& dir, const std::vector<Run>& runs,
                          const Screen& screen) {
  const auto search = job::read_manifest(dir).search;
  if (!search) return "";
  const Run* best = nullptr;
  double best_score = 0;
  std::vector<Row> improvements;
  for (const Run& run : runs) {
    const double score = score_of(run, *search);
    const bool is_better =
        best == nullptr || (search->maximize ? score > best_score : score < best_score);
    if (!std::isfinite(score) || !is_better) continue;
    best = &run;
    best_score = score;
    improvements.push_back(
        {{std::to_string(run.index)}, {format_metric(score)}, {config::join(run.swept, " ")}});
  }
  if (best == nullptr) return "";
  return fmt::format("\n{}\n{} run {}, with {} {} at {}\nTo repeat it: {}\n",
                     render_table({"trial", "best so far", "at"}, improvements, screen),
                     screen.paint("best:", Colour::bold), best->id, printable(search->metric),
                     format_metric(best_score), printable(config::join(best->swept, " ")),
                     repeat_command(best->id, dir));
}

}  // namespace xrun::runner
