#include "cli/views/family_views.hpp"

#include <fmt/format.h>

#include <map>
#include <ranges>
#include <set>

#include "base/text.hpp"
#include "cli/views/run_views.hpp"
#include "cli/views/table.hpp"

namespace xrun::cli {
namespace {

const std::string& name_of_sweep(const results::Run& run) {
  return run.sweep_name.empty() ? run.sweep : run.sweep_name;
}

std::string counts_by_sweep(const std::vector<results::Run>& runs) {
  std::map<std::string, int> counts;
  for (const results::Run& run : runs) ++counts[name_of_sweep(run)];
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [sweep, count] : counts) parts.push_back(fmt::format("{} in {}", count, sweep));
  return join(parts, ", ");
}

}  // namespace

std::string given_name(const results::Run& run) {
  return fmt::format("{}/{}", name_of_sweep(run), run.index);
}

std::string describe_parent(results::RunDatabase& database, const job::ParentLink& parent) {
  const std::vector<results::Run> found = database.runs_with_id(parent.id);
  if (found.empty()) return fmt::format("{}  {} (removed)", parent.id, parent.name());
  return fmt::format("{}  {} ({})", parent.id, given_name(found.front()),
                     job::status_name(found.front().status));
}

std::string render_children(results::RunDatabase& database, const results::Run& run,
                            const Screen& screen) {
  constexpr std::size_t most_rows = 30;
  const std::vector<results::Run> children = database.children_of(run.id);
  if (children.empty()) return "";
  std::vector<Row> rows;
  for (const results::Run& child : children | std::views::take(most_rows)) {
    rows.push_back({{child.id},
                    {given_name(child)},
                    {std::string(job::status_name(child.status)), colour_of(child.status)},
                    {join(child.swept, " ")}});
  }
  std::string text = render_table({"child", "run", "status", "swept"}, std::move(rows), screen);
  if (children.size() > most_rows)
    text += fmt::format("xrun ls --where parent={} lists all {}\n", run.id, children.size());
  return text;
}

std::string render_family(results::RunDatabase& database, const std::vector<results::Run>& runs,
                          const Screen& screen) {
  const std::set<std::string> all_parents = database.parent_ids();
  std::set<std::string> seen;
  std::vector<results::Run> parents;
  std::vector<results::Run> children;
  for (const results::Run& run : runs) {
    if (!run.parent.empty() && seen.insert(run.parent).second)
      std::ranges::move(database.runs_with_id(run.parent), std::back_inserter(parents));
    if (all_parents.contains(run.id))
      std::ranges::move(database.children_of(run.id), std::back_inserter(children));
  }
  std::vector<Row> facts;
  const auto add = [&](const char* name, const std::string& text) {
    if (!text.empty()) facts.push_back({{name, Colour::dim}, {text}});
  };
  add("name", runs.empty() ? "" : runs.front().sweep_name);
  add("parents", counts_by_sweep(parents));
  add("children", counts_by_sweep(children));
  return facts.empty() ? "" : '\n' + render_table({}, std::move(facts), screen);
}

}  // namespace xrun::cli
