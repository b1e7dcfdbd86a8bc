#include "cli/views/run_views.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "cli/views/table.hpp"
#include "results/run_values.hpp"

namespace xrun::cli {

std::string render_failure(const job::Failure& failure, const Screen& screen) {
  std::string text = printable(failure.reason) + '\n';
  if (failure.log.empty()) return text;
  for (const std::string& line : split(failure.log, '\n')) {
    // A progress bar redraws its line; only its last state counts.
    const std::string_view shown =
        trim(line).empty() ? std::string_view()
                           : std::string_view(line).substr(line.rfind('\r', line.size() - 2) + 1);
    text += screen.paint("  | ", Colour::dim) + fit(printable(shown), 400) + '\n';
  }
  return text;
}

std::string render_sweep(const std::vector<results::Run>& runs, const Screen& screen) {
  std::vector<std::string> keys;
  std::vector<results::RunValues> values;
  for (const results::Run& run : runs) {
    for (const std::string& override : run.swept) {
      const std::string key = override.substr(0, override.find('=') + 1);
      if (std::ranges::find(keys, key) == keys.end()) keys.push_back(key);
    }
    values.emplace_back(run, results::ValueMap());
  }
  std::vector<std::string> metrics;
  for (const auto& column : results::main_metric_columns(values, screen.columns < 120 ? 2 : 4))
    metrics.push_back(column.name);

  std::vector<std::string> header{"#", "id"};
  const bool parents_differ = std::ranges::any_of(
      runs, [&](const results::Run& run) { return run.parent != runs.front().parent; });
  if (parents_differ) header.emplace_back("parent");
  for (const std::string& key : keys) {
    const std::size_t start = std::min(key.find_first_not_of('+'), key.size());
    header.push_back(key.substr(start, key.size() - start - 1));
  }
  header.emplace_back("status");
  header.insert(header.end(), metrics.begin(), metrics.end());
  header.emplace_back("directory");

  std::vector<Row> rows;
  for (const results::Run& run : runs) {
    Row& row = rows.emplace_back(Row{{std::to_string(run.index)}, {run.id, Colour::dim}});
    if (parents_differ) row.push_back({run.parent, Colour::dim});
    for (const std::string& key : keys) {
      const auto found =
          std::ranges::find_if(run.swept, [&](const auto& each) { return each.starts_with(key); });
      row.push_back({found == run.swept.end() ? "" : found->substr(key.size())});
    }
    row.push_back({std::string(job::status_name(run.status)), colour_of(run.status)});
    for (const std::string& name : metrics) {
      const auto found = run.summaries.find(name);
      row.push_back({found == run.summaries.end() ? "" : format_last(found->second)});
    }
    row.push_back({run.attempts == 0 && !run.is_imported() ? "" : short_path(run.dir)});
  }
  return render_table(header, std::move(rows), screen);
}

std::string mark_of_mean(std::int64_t repeats) {
  return repeats > 1 ? fmt::format(" (mean of {})", repeats) : "";
}

std::string format_last(const job::SeriesSummary& summary) {
  return format_metric(summary.last) + mark_of_mean(summary.repeats);
}

Colour colour_of(job::Status status) {
  switch (status) {
    case job::Status::running:
      return Colour::cyan;
    case job::Status::succeeded:
      return Colour::green;
    case job::Status::failed:
    case job::Status::lost:
      return Colour::red;
    case job::Status::cancelled:
      return Colour::yellow;
    default:
      return Colour::dim;
  }
}

}  // namespace xrun::cli
