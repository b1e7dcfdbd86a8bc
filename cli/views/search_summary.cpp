#include "cli/views/search_summary.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/text.hpp"
#include "cli/views/run_report.hpp"
#include "cli/views/table.hpp"
#include "results/database.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::cli {
namespace {

double score_of(const results::Run& run, const job::SearchSettings& search) {
  const auto found = run.summaries.find(search.metric);
  if (run.status != job::Status::succeeded || found == run.summaries.end()) return NAN;
  if (!search.reduce_best) return found->second.last;
  return search.maximize ? found->second.max : found->second.min;
}

}  // namespace

std::string render_search(const job::SweepDir& dir, const std::vector<results::Run>& runs,
                          const Screen& screen) {
  const auto search = job::read_manifest(dir).search;
  if (!search) return "";
  const results::Run* best = nullptr;
  double best_score = 0;
  std::vector<Row> improvements;
  for (const results::Run& run : runs) {
    const double score = score_of(run, *search);
    const bool is_better =
        best == nullptr || (search->maximize ? score > best_score : score < best_score);
    if (!std::isfinite(score) || !is_better) continue;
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
