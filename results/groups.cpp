#include "results/groups.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "results/columns.hpp"

namespace xrun::results {
namespace {

using ValueRow = std::vector<config::Value>;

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

}  // namespace

std::vector<Group> group_rows(ValueTable table, std::size_t keys) {
  const auto precedes = [keys](const ValueRow& a, const ValueRow& b) {
    for (std::size_t i = 0; i < keys; ++i) {
      if (const auto order = rank_values(a[i], b[i], false); std::is_neq(order)) {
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

}  // namespace xrun::results
