// The output of `xrun ls --group-by`.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "cli/views/listing.hpp"
#include "cli/views/remarks.hpp"
#include "results/groups.hpp"

namespace xrun::cli {
namespace {

struct GroupRow {
  std::vector<config::Value> keys;
  int runs = 0;
  std::vector<results::Spread> spreads;  // one for each column after the keys
};

struct GroupTable {
  std::vector<results::Column> columns;
  std::vector<std::string> titles;
  std::size_t keys = 0;  // so many columns at the front are those of --group-by
  std::vector<GroupRow> rows;
};

GroupRow sum_up(const results::RunGroup& group, std::span<const results::Column> columns) {
  GroupRow row{group.keys, static_cast<int>(group.runs.size())};
  for (const results::Column& column : columns) {
    std::vector<double> numbers;
    for (const results::RunValues& run : group.runs) {
      if (run[column].is_number()) numbers.push_back(run[column].as_double());
    }
    row.spreads.push_back(results::Spread::of(numbers));
  }
  return row;
}

config::Value mean_or_null(const results::Spread& spread) {
  return spread.count > 0 ? config::Value(spread.mean) : config::Value();
}

std::string mark_of_fewer(const results::Spread& spread, const GroupRow& row) {
  return spread.count > 0 && spread.count < row.runs ? fmt::format(" (of {})", spread.count) : "";
}

// `places` gives the position of each sort key among the columns. It is unset for the key `runs`.
void sort_groups(std::vector<GroupRow>& rows, const std::vector<std::string>& sort,
                 const std::vector<std::optional<std::size_t>>& places) {
  for (std::size_t i = sort.size(); i-- > 0;) {
    const auto value = [place = places[i]](const GroupRow& row) -> config::Value {
      if (!place) return row.runs;
      const std::size_t keys = row.keys.size();
      return *place < keys ? row.keys[*place] : mean_or_null(row.spreads[*place - keys]);
    };
    std::ranges::stable_sort(rows, [&](const GroupRow& a, const GroupRow& b) {
      return std::is_lt(results::rank_values(value(a), value(b), sort[i].starts_with('-')));
    });
  }
}

results::ValueTable groups_for_scripts(const GroupTable& groups) {
  results::ValueTable table{groups.titles};
  table.header.resize(groups.keys);
  table.header.emplace_back("runs");
  for (const std::string& title : std::span(groups.titles).subspan(groups.keys)) {
    for (const char* figure : {"mean", "std", "count"}) {
      table.header.push_back(fmt::format("{}({})", figure, title));
    }
  }
  for (const GroupRow& group : groups.rows) {
    auto& row = table.rows.emplace_back(group.keys);
    row.emplace_back(group.runs);
    for (const results::Spread& each : group.spreads) {
      const auto deviation = each.count > 1 ? config::Value(each.deviation) : config::Value();
      row.insert(row.end(), {mean_or_null(each), deviation, each.count});
    }
  }
  return table;
}

std::string groups_for_screen(GroupTable groups, const Screen& screen) {
  std::vector<Row> rows;
  for (const GroupRow& group : groups.rows) {
    Row& row = rows.emplace_back();
    for (const config::Value& key : group.keys)
      row.push_back(cell_of(groups.columns[row.size()], key));
    row.push_back({std::to_string(group.runs)});
    for (const results::Spread& each : group.spreads) {
      std::string text = each.count > 0 ? format_metric(each.mean) : "";
      if (!std::isnan(each.deviation)) text += fmt::format(" ± {:.2g}", each.deviation);
      row.push_back({text + mark_of_fewer(each, group)});
    }
  }
  groups.titles.emplace(groups.titles.begin() + static_cast<std::ptrdiff_t>(groups.keys), "runs");
  return render_table(groups.titles, std::move(rows), screen);
}

void add_groups_for_paper(Listing& listing, const GroupTable& groups, const ListRequest& request) {
  if (groups.rows.empty()) return;
  const auto goals =
      goals_with_remarks(listing, std::span(groups.columns).subspan(groups.keys), request);
  std::vector<PaperColumn> table;
  for (std::size_t i = 0; i < groups.keys; ++i) {
    PaperColumn& column = table.emplace_back(PaperColumn{groups.titles[i]});
    for (const GroupRow& row : groups.rows)
      column.cells.push_back({.text = cell_of(groups.columns[i], row.keys[i]).text});
  }
  table.push_back({.title = "runs", .is_aligned_right = true});
  for (const GroupRow& row : groups.rows)
    table.back().cells.push_back({.text = std::to_string(row.runs)});
  for (std::size_t i = 0; i < goals.size(); ++i) {
    table.push_back({groups.titles[groups.keys + i], {}, goals[i], true});
    for (const GroupRow& row : groups.rows)
      table.back().cells.push_back({row.spreads[i], mark_of_fewer(row.spreads[i], row)});
  }
  listing.text = render_for_paper(table, *request.markup);
}

}  // namespace

Listing list_groups(results::RunDatabase& database, const results::Catalog& catalog,
                    const ListRequest& request, const Screen& screen) {
  const std::vector<results::Column> keys = find_columns(catalog, request.group_by);
  Listing listing;
  const results::Query matching{.where = request.query.where, .sweep = request.query.sweep};
  const std::vector<results::RunValues> runs = results::runs_to_group(
      database.all_values(matching).runs, matching.where, keys, catalog, listing.remarks);
  const std::vector<results::RunGroup> groups = results::group_runs(runs, keys);
  if (const auto others = results::keys_that_vary_within(groups, catalog); !others.empty()) {
    listing.remarks.push_back(
        remark_on_keys("the runs of a group also differ in ", others, screen));
  }

  GroupTable table{.columns = keys, .keys = keys.size()};
  for (const results::Column& column : request.columns.empty()
                                           ? default_metrics(runs, request)
                                           : find_columns(catalog, request.columns)) {
    results::find_or_add(table.columns, column);
  }
  std::vector<std::optional<std::size_t>> sort_places;
  for (const std::string& key : request.query.sort) {
    auto& place = sort_places.emplace_back();
    if (results::without_minus(key) != "runs")
      place = results::find_or_add(table.columns, catalog.find(results::without_minus(key)));
  }
  for (const results::Column& column : table.columns) table.titles.push_back(catalog.title(column));
  for (const results::RunGroup& group : groups)
    table.rows.push_back(sum_up(group, std::span(table.columns).subspan(keys.size())));
  sort_groups(table.rows, request.query.sort, sort_places);
  table.rows.resize(std::min(groups.size(), request.query.limit));

  remark_on_means(listing, runs, table.columns);
  remark_on_notices(listing, runs);
  if (request.format.is_for_scripts()) {
    listing.text = request.format.render(groups_for_scripts(table), screen);
    return listing;
  }
  if (request.markup) {
    add_groups_for_paper(listing, table, request);
  } else {
    listing.text = groups_for_screen(table, screen);
  }
  remark_on_count(listing, table.rows.size(), groups.size(), "groups");
  return listing;
}

}  // namespace xrun::cli
