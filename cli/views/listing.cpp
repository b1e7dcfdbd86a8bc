#include "cli/views/listing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/views/run_views.hpp"
#include "results/differing_keys.hpp"
#include "results/filter.hpp"

namespace xrun::cli {
namespace {

using config::Value;
using results::Column;

std::vector<Column> find_columns(const results::Catalog& catalog,
                                 const std::vector<std::string>& names) {
  std::vector<Column> columns;
  for (const std::string& name : names) results::find_or_add(columns, catalog.find(name));
  return columns;
}

// Appends those of `more` that are not there yet.
void add_new(std::vector<Column>& columns, const std::vector<Column>& more) {
  std::set<Column> known(columns.begin(), columns.end());
  std::ranges::copy_if(more, std::back_inserter(columns),
                       [&](const Column& column) { return known.insert(column).second; });
}

struct DefaultColumns {
  std::vector<Column> all;
  std::vector<Column> spare;  // in the order in which a narrow screen gives them up
};

DefaultColumns default_columns(std::span<const results::RunValues> runs,
                               const std::vector<Column>& sorted_by, std::size_t most_metrics) {
  const auto [keys, overridden] = results::differing_keys(runs);
  const std::vector<Column> metrics = results::main_metric_columns(runs, most_metrics);
  const bool has_tags = std::ranges::any_of(
      runs, [](const results::RunValues& run) { return !run[Column::field("tags")].is_null(); });
  const std::vector<Column> tags(has_tags ? 1 : 0, Column::field("tags"));
  DefaultColumns columns{{Column::field("id"), Column::field("run"), Column::field("status")}};
  for (const auto* part : {&keys, &sorted_by, &metrics, &tags}) add_new(columns.all, *part);
  const auto give_up_all_but = [&](const std::vector<Column>& part, std::size_t kept) {
    std::vector<Column> given_up;
    for (std::size_t i = part.size(); i-- > kept;) {
      if (std::ranges::count(sorted_by, part[i]) == 0) given_up.push_back(part[i]);
    }
    add_new(columns.spare, given_up);
  };
  give_up_all_but(keys, overridden > 0 ? std::min<std::size_t>(overridden, 4) : 4);
  give_up_all_but({Column::field("run")}, 0);
  give_up_all_but(metrics, 1);
  give_up_all_but(tags, 0);
  give_up_all_but(keys, 1);
  return columns;
}

// Names as many of the keys as fit on a line, and at least one.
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

Listing render_columns(std::span<const results::RunValues> runs, std::vector<Column> columns,
                       results::ValueTable table, const std::vector<Column>& spare,
                       const Screen& screen) {
  constexpr std::size_t widest_config_value = 24;
  std::vector<Row> rows;
  for (const results::RunValues& run : runs) {
    Row& row = rows.emplace_back();
    for (const Column& column : columns) {
      Cell& cell = row.emplace_back(cell_of(column, run));
      if (!spare.empty() && screen.is_terminal && column.kind == Column::Kind::config) {
        cell.text = fit(cell.text, widest_config_value);
      }
    }
  }
  std::vector<std::string> hidden;
  for (const Column& column : spare) {
    if (!screen.is_terminal || table_width(table.header, rows) <= screen.columns) break;
    const auto place = static_cast<std::ptrdiff_t>(results::find_or_add(columns, column));
    if (column.kind == Column::Kind::config) hidden.insert(hidden.begin(), table.header[place]);
    columns.erase(columns.begin() + place);
    table.header.erase(table.header.begin() + place);
    for (Row& row : rows) row.erase(row.begin() + place);
  }
  Listing listing{render_table(table.header, std::move(rows), screen, LastColumn::like_the_others)};
  if (!hidden.empty())
    listing.remarks.push_back(remark_on_keys("also different: ", hidden, screen));
  return listing;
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

// A cell for a script, or one that sums up several runs, has no room for a mark.
void remark_on_means(Listing& listing, std::span<const results::RunValues> runs,
                     const std::vector<Column>& columns) {
  std::set<std::string> means;
  for (const results::RunValues& run : runs) {
    for (const Column& column : columns) {
      if (run.repeats(column) > 1) means.insert(column.name + mark_of_mean(run.repeats(column)));
    }
  }
  if (means.empty()) return;
  listing.remarks.push_back(
      remark_on_keys("within a run: ", {means.begin(), means.end()}, Screen()));
}

void remark_on_notices(Listing& listing, std::span<const results::RunValues> runs) {
  const Column notices = Column::field("notices");
  const auto has_notices = [&](const results::RunValues& run) { return !run[notices].is_null(); };
  const auto first = std::ranges::find_if(runs, has_notices);
  if (first == runs.end()) return;
  const auto others = std::ranges::count_if(runs, has_notices) - 1;
  listing.remarks.push_back(
      fmt::format("run {}{}: {}", (*first)[Column::field("id")].text(),
                  others > 0 ? fmt::format(" (and {} more with notices)", others) : "",
                  (*first)[notices].text()));
}

// Sums up the numbers that a group's runs have in one column. One NaN makes the mean NaN.
struct Spread {
  int count = 0;
  Value mean;       // null for no numbers
  Value deviation;  // of a sample; null for fewer than two
};

struct Group {
  std::vector<Value> keys;
  int runs = 0;
  std::vector<Spread> spreads;
};

using ValueRow = std::vector<Value>;

Spread spread_of(std::span<const ValueRow> rows, std::size_t column) {
  std::vector<double> numbers;
  for (const ValueRow& row : rows) {
    if (row[column].is_number()) numbers.push_back(row[column].as_double());
  }
  Spread spread{static_cast<int>(numbers.size())};
  double mean = 0;
  for (const double number : numbers) mean += number;
  mean /= std::max(spread.count, 1);
  double squares = 0;
  for (const double number : numbers) squares += (number - mean) * (number - mean);
  if (spread.count > 0) spread.mean = mean;
  if (spread.count > 1) spread.deviation = std::sqrt(squares / (spread.count - 1));
  return spread;
}

// Groups the rows by their first `keys` values, in the order of those, and sums up the others.
std::vector<Group> group_rows(results::ValueTable table, std::size_t keys) {
  const auto precedes = [keys](const ValueRow& a, const ValueRow& b) {
    for (std::size_t i = 0; i < keys; ++i) {
      if (const auto order = results::rank_values(a[i], b[i], false); std::is_neq(order)) {
        return std::is_lt(order);
      }
    }
    return false;
  };
  std::ranges::stable_sort(table.rows, precedes);
  std::vector<Group> groups;
  for (auto first = table.rows.begin(); first != table.rows.end();) {
    const auto end = std::upper_bound(first, table.rows.end(), *first, precedes);
    Group& group = groups.emplace_back(Group{*first, static_cast<int>(end - first)});
    group.keys.resize(keys);
    for (std::size_t i = keys; i < first->size(); ++i) {
      group.spreads.push_back(spread_of({first, end}, i));
    }
    first = end;
  }
  return groups;
}

// `places` gives the position of each sort key among the columns. It is unset for the key `runs`.
void sort_groups(std::vector<Group>& groups, const std::vector<std::string>& sort,
                 const std::vector<std::optional<std::size_t>>& places) {
  for (std::size_t i = sort.size(); i-- > 0;) {
    const auto value = [place = places[i]](const Group& group) -> Value {
      if (!place) return group.runs;
      const std::size_t keys = group.keys.size();
      return *place < keys ? group.keys[*place] : group.spreads[*place - keys].mean;
    };
    std::ranges::stable_sort(groups, [&](const Group& a, const Group& b) {
      return std::is_lt(results::rank_values(value(a), value(b), sort[i].starts_with('-')));
    });
  }
}

results::ValueTable groups_for_scripts(const std::vector<Group>& groups,
                                       const std::vector<std::string>& titles, std::size_t keys) {
  results::ValueTable table{titles};
  table.header.resize(keys);
  table.header.emplace_back("runs");
  for (const std::string& title : std::span(titles).subspan(keys)) {
    for (const char* figure : {"mean", "std", "count"}) {
      table.header.push_back(fmt::format("{}({})", figure, title));
    }
  }
  for (const Group& group : groups) {
    auto& row = table.rows.emplace_back(group.keys);
    row.emplace_back(group.runs);
    for (const Spread& each : group.spreads) {
      row.insert(row.end(), {each.mean, each.deviation, each.count});
    }
  }
  return table;
}

Row group_row(const Group& group, const std::vector<Column>& columns) {
  Row row;
  for (const Value& key : group.keys) row.push_back(cell_of(columns[row.size()], key));
  row.push_back({std::to_string(group.runs)});
  for (const auto& [count, mean, deviation] : group.spreads) {
    std::string text = count > 0 ? format_metric(mean.as_double()) : "";
    if (results::is_rankable(deviation)) text += fmt::format(" ± {:.2g}", deviation.as_double());
    if (count > 0 && count < group.runs) text += fmt::format(" (of {})", count);
    row.push_back({text});
  }
  return row;
}

// A run that has not succeeded has no final values, so it counts only if the user names a status.
results::Query runs_to_group(results::RunDatabase& database, const results::Catalog& catalog,
                             const ListRequest& request, std::vector<std::string>& remarks) {
  results::Query query{.where = request.query.where, .sweep = request.query.sweep};
  std::vector<Column> named = results::parse_filter(query.where, catalog).columns;
  add_new(named, find_columns(catalog, request.group_by));
  if (std::ranges::count(named, Column::field("status")) > 0) return query;
  const std::string asked = trim(query.where).empty() ? "" : '(' + query.where + ") and ";
  const results::Query rest{.where = asked + "status!=succeeded", .sweep = query.sweep, .limit = 0};
  if (const std::size_t left_out = database.query(rest).total; left_out > 0) {
    remarks.push_back(fmt::format(
        "left out {} run(s) that have not succeeded; a status in --where counts them", left_out));
  }
  query.where = asked + "status=succeeded";
  return query;
}

// Returns the config keys, seeds aside, in which the runs of any one group differ, and the code.
std::vector<std::string> keys_that_vary_within_groups(const std::vector<results::RunValues>& runs,
                                                      const std::vector<Column>& group_by,
                                                      const results::Catalog& catalog) {
  std::map<std::string, std::vector<results::RunValues>> groups;
  for (const results::RunValues& run : runs) {
    std::string name;
    for (const Column& key : group_by) {
      const Value& value = run[key];
      name += (value.is_number() ? Value(value.as_double()) : value).repr() + '\0';
    }
    groups[name].push_back(run);
  }
  const Column commit = Column::field("commit");
  std::set<std::string> titles;
  for (const auto& [name, members] : groups) {
    for (const Column& key : results::differing_keys(members).all) {
      if (!contains(lower_case(key.name), "seed")) titles.insert(catalog.title(key));
    }
    for (const results::RunValues& run : members) {
      if (run[commit] != members.front()[commit]) titles.insert(commit.name);
    }
  }
  return {titles.begin(), titles.end()};
}

}  // namespace

Cell cell_of(const Column& column, const Value& value) {
  if (value.is_null()) return {};
  if (column.is_metric()) return {format_metric(value.as_double())};
  if (column.is_field("duration")) return {format_duration(Seconds(value.as_double()))};
  if (column.is_field("started") || column.is_field("ended")) {
    return {format_time(value.as_double())};
  }
  if (column.is_field("status")) {
    return {value.text(), colour_of(job::parse_status(value.text()).value_or(job::Status::lost))};
  }
  return {results::plain_text(value), column.is_field("run") ? Colour::dim : Colour::plain};
}

Cell cell_of(const Column& column, const results::RunValues& run) {
  Cell cell = cell_of(column, run[column]);
  cell.text += mark_of_mean(run.repeats(column));
  return cell;
}

Listing list_runs(results::RunDatabase& database, const results::Catalog& catalog,
                  const ListRequest& request, const Screen& screen) {
  if (request.format.json && request.columns.empty()) {
    std::string lines;
    for (const results::Run& run : database.query(request.query).runs)
      lines += results::to_json_line(run, false);
    return {screen.is_terminal ? printable(lines, true) : lines};
  }
  DefaultColumns columns{find_columns(catalog, request.columns)};
  results::Page<results::RunValues> page;
  if (!columns.all.empty()) {
    std::vector<Column> needed = columns.all;
    for (const Column& column : columns.all) needed.push_back({Column::Kind::repeats, column.name});
    needed.insert(needed.end(), {Column::field("id"), Column::field("notices")});
    page = database.all_values(request.query, needed);
  } else {
    // A single run has no keys that differ, so the next few runs help to choose its columns.
    results::Query query = request.query;
    if (query.limit == 1) query.limit = 20;
    page = database.all_values(query);
    std::vector<Column> sorted_by;
    for (const std::string& key : query.sort)
      results::find_or_add(sorted_by, catalog.find(results::without_minus(key)));
    columns = default_columns(page.runs, sorted_by, request.format.csv ? SIZE_MAX : 3);
    while (page.runs.size() > request.query.limit) page.runs.pop_back();
  }
  results::ValueTable table = results::value_table(page, columns.all, catalog);
  Listing listing;
  if (request.format.is_for_scripts()) {
    listing.text = request.format.render(table, screen);
    remark_on_means(listing, page.runs, columns.all);
  } else {
    listing = render_columns(page.runs, columns.all, std::move(table), columns.spare, screen);
    remark_on_count(listing, page.runs.size(), page.total, "runs");
  }
  remark_on_notices(listing, page.runs);
  return listing;
}

Listing list_groups(results::RunDatabase& database, const results::Catalog& catalog,
                    const ListRequest& request, const Screen& screen) {
  std::vector<Column> columns = find_columns(catalog, request.group_by);
  const std::size_t keys = columns.size();
  Listing listing;
  const results::Query matching = runs_to_group(database, catalog, request, listing.remarks);
  const std::vector<results::RunValues> runs = database.all_values(matching).runs;
  if (const auto others = keys_that_vary_within_groups(runs, columns, catalog); !others.empty()) {
    listing.remarks.push_back(
        remark_on_keys("the runs of a group also differ in ", others, screen));
  }
  std::vector<Column> summed = find_columns(catalog, request.columns);
  if (summed.empty()) {
    summed = results::main_metric_columns(runs, request.format.is_for_scripts() ? SIZE_MAX : 3);
  }
  add_new(columns, summed);
  std::vector<std::optional<std::size_t>> sort_places;
  for (const std::string& key : request.query.sort) {
    auto& place = sort_places.emplace_back();
    if (results::without_minus(key) != "runs")
      place = results::find_or_add(columns, catalog.find(results::without_minus(key)));
  }

  results::ValueTable table = results::value_table({runs, runs.size()}, columns, catalog);
  remark_on_means(listing, runs, columns);
  remark_on_notices(listing, runs);
  std::vector<std::string> titles = table.header;
  std::vector<Group> groups = group_rows(std::move(table), keys);
  sort_groups(groups, request.query.sort, sort_places);
  const std::size_t total = groups.size();
  groups.resize(std::min(total, request.query.limit));
  if (request.format.is_for_scripts()) {
    listing.text = request.format.render(groups_for_scripts(groups, titles, keys), screen);
    return listing;
  }
  titles.emplace(titles.begin() + static_cast<std::ptrdiff_t>(keys), "runs");
  std::vector<Row> rows;
  rows.reserve(groups.size());
  for (const Group& group : groups) rows.push_back(group_row(group, columns));
  listing.text = render_table(titles, std::move(rows), screen);
  remark_on_count(listing, groups.size(), total, "groups");
  return listing;
}

}  // namespace xrun::cli
