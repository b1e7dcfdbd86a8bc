#include "cli/views/remarks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "cli/views/run_views.hpp"

namespace xrun::cli {

std::string remark_on_keys(std::string text, const std::vector<std::string>& keys,
                           const Screen& screen) {
  constexpr std::string_view around = "xrun:  and 999 more";
  text += keys.front();
  for (std::size_t i = 1; i < keys.size(); ++i) {
    const std::string longer = text + ", " + keys[i];
    if (width_of(longer) + around.size() > screen.columns) {
      return fmt::format("{} and {} more", text, keys.size() - i);
    }
    text = longer;
  }
  return text;
}

void remark_on_count(Listing& listing, std::size_t shown, std::size_t total, const char* things) {
  if (total == 0) {
    listing.text.clear();
    listing.remarks.emplace_back("no run matches");
  }
  if (shown < total) {
    listing.remarks.push_back(fmt::format("{} of {} {}; --limit shows more", shown, total, things));
  }
}

void remark_on_means(Listing& listing, std::span<const results::RunValues> runs,
                     std::span<const results::Column> columns) {
  std::set<std::string> means;
  for (const results::RunValues& run : runs) {
    for (const results::Column& column : columns) {
      if (run.repeats(column) > 1) means.insert(column.name + mark_of_mean(run.repeats(column)));
    }
  }
  if (means.empty()) return;
  listing.remarks.push_back(
      remark_on_keys("within a run: ", {means.begin(), means.end()}, Screen()));
}

void remark_on_notices(Listing& listing, std::span<const results::RunValues> runs) {
  const auto notices = results::Column::field("notices");
  const auto has_notices = [&](const results::RunValues& run) { return !run[notices].is_null(); };
  const auto first = std::ranges::find_if(runs, has_notices);
  if (first == runs.end()) return;
  const auto others = std::ranges::count_if(runs, has_notices) - 1;
  listing.remarks.push_back(
      fmt::format("run {}{}: {}", (*first)[results::Column::field("id")].text(),
                  others > 0 ? fmt::format(" (and {} more with notices)", others) : "",
                  (*first)[notices].text()));
}

std::vector<std::optional<results::Goal>> goals_with_remarks(
    Listing& listing, std::span<const results::Column> columns, const ListRequest& request) {
  std::vector<std::optional<results::Goal>> goals;
  std::vector<std::string> guessed;
  std::vector<std::string> unknown;
  for (const results::Column& column : columns) {
    auto& goal = goals.emplace_back();
    if (!column.is_metric() || column.kind == results::Column::Kind::repeats) continue;
    if (const auto stated = request.goals.find(column.name); stated != request.goals.end()) {
      goal = stated->second;
      continue;
    }
    goal = results::guess_goal(column.name);
    const char* end = goal == results::Goal::highest ? "the highest " : "the lowest ";
    const std::string words = (goal ? end : "") + column.name;
    if (auto& list = goal ? guessed : unknown; std::ranges::count(list, words) == 0)
      list.push_back(words);
  }
  if (!guessed.empty()) {
    listing.remarks.push_back(
        fmt::format("bold is {}, as guessed from the name; --by METRIC or --by -METRIC says which",
                    join(guessed, " and ")));
  }
  if (!unknown.empty()) {
    listing.remarks.push_back(
        fmt::format("nothing is bold in {}; --by {} marks the lowest, and --by -{} the highest",
                    join(unknown, ", "), unknown.front(), unknown.front()));
  }
  return goals;
}

}  // namespace xrun::cli
