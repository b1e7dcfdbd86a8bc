#include "runner/db/search.hpp"

#include <SQLiteCpp/SQLiteCpp.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "runner/db/column_store.hpp"
#include "runner/db/filter.hpp"

namespace xrun::runner {
namespace {

using config::Value;

// Keeps the best `count` of the hits that it is offered, in no more than twice that room.
class Ranking {
 public:
  Ranking(std::vector<bool> descends, std::size_t count)
      : descends_(std::move(descends)), count_(count) {}

  // The values to sort by come first. Of equals, the one that was offered earlier wins.
  void offer(std::int64_t sweep, int index, Filter::Values values) {
    if (count_ == 0) return;
    const auto value = [&](std::size_t i) -> const Value& { return *values[i]; };
    if (is_full_ && !precedes(value, hits_[count_ - 1])) return;
    Hit& hit = hits_.emplace_back(Hit{sweep, index});
    for (const Value* each : values) hit.values.push_back(*each);
    if (hits_.size() / 2 >= count_) prune();
  }

  std::vector<Hit> take() {
    prune();
    return std::move(hits_);
  }

 private:
  template <typename ValueAt>
  bool precedes(const ValueAt& value, const Hit& other) const {
    for (std::size_t i = 0; i < descends_.size(); ++i) {
      const auto order = rank_values(value(i), other.values[i], descends_[i]);
      if (std::is_neq(order)) return std::is_lt(order);
    }
    return false;
  }

  void prune() {
    std::ranges::stable_sort(hits_, [this](const Hit& a, const Hit& b) {
      return precedes([&](std::size_t i) -> const Value& { return a.values[i]; }, b);
    });
    is_full_ = hits_.size() >= count_;
    if (is_full_) hits_.resize(count_);
  }

  std::vector<bool> descends_;
  std::size_t count_;
  std::vector<Hit> hits_;
  bool is_full_ = false;  // the first `count_` are then in order
};

// Visits each run, newest sweep first, with its values in these columns.
void scan_runs(SQLite::Database& db, const std::string& only_sweep,
               const std::vector<Column>& columns,
               const std::function<void(std::int64_t, int, Filter::Values)>& visit) {
  SQLite::Statement sweeps(
      db, "SELECT number FROM sweep_rows WHERE ? IN ('', name) ORDER BY created DESC, name DESC");
  sweeps.bind(1, only_sweep);
  ColumnReader reader(db);
  const Value null;
  std::vector<const Value*> row(columns.size());
  while (sweeps.executeStep()) {
    const std::int64_t sweep = sweeps.getColumn(0).getInt64();
    std::map<Column, ColumnValues> loaded;
    const auto load = [&](const Column& column) {
      const auto [entry, is_new] = loaded.try_emplace(column);
      if (is_new) entry->second = reader.read(column, sweep);
      return std::span<const Value>(entry->second);
    };
    std::vector<std::span<const Value>> values;
    std::ranges::transform(columns, std::back_inserter(values), load);
    const auto statuses = load({Column::Kind::field, "status"});  // every run has one
    for (std::size_t index = 0; index < statuses.size(); ++index) {
      if (statuses[index].is_null()) continue;
      for (std::size_t i = 0; i < row.size(); ++i) {
        row[i] = index < values[i].size() ? &values[i][index] : &null;
      }
      visit(sweep, static_cast<int>(index), row);
    }
  }
}

}  // namespace

Hits search_runs(SQLite::Database& db, const Query& query, std::span<const Column> wanted) {
  const Catalog catalog = read_catalog(db);
  const Filter filter(query.where, catalog);
  std::vector<Column> columns = filter.columns();
  std::vector<bool> descends;
  for (const std::string& key : query.sort) {
    descends.push_back(key.starts_with('-'));
    columns.push_back(catalog.find(key.substr(descends.back() ? 1 : 0)));
  }
  columns.insert(columns.end(), wanted.begin(), wanted.end());

  Hits hits;
  Ranking ranking(descends, query.offset + std::min(query.limit, SIZE_MAX - query.offset));
  scan_runs(db, query.sweep, columns, [&](std::int64_t sweep, int index, Filter::Values values) {
    if (!filter.matches(values)) return;
    ++hits.total;
    ranking.offer(sweep, index, values.subspan(filter.columns().size()));
  });
  hits.page = ranking.take();
  const auto skipped = static_cast<std::ptrdiff_t>(std::min(query.offset, hits.page.size()));
  hits.page.erase(hits.page.begin(), hits.page.begin() + skipped);
  for (Hit& hit : hits.page) {
    hit.values.erase(hit.values.begin(), hit.values.begin() + std::ssize(descends));
  }
  return hits;
}

}  // namespace xrun::runner
