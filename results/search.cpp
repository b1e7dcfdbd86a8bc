#include "results/search.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "results/column_store.hpp"
#include "results/filter.hpp"

namespace xrun::results {
namespace {

struct ScannedSweep {
  std::int64_t number = 0;
  std::size_t age = 0;  // how many are newer
};

// In the order that a ColumnReader takes them.
std::vector<ScannedSweep> sweeps_to_scan(sqlite::Connection& db, const std::string& only) {
  sqlite::Statement rows(
      db, "SELECT number FROM sweep_rows WHERE ? IN ('', name) ORDER BY created DESC, name DESC");
  std::vector<ScannedSweep> sweeps;
  for (rows.start(only); rows.next();) sweeps.push_back({rows.integer(0), sweeps.size()});
  std::ranges::sort(sweeps, std::greater(), &ScannedSweep::number);
  return sweeps;
}

// Keeps the best `count` of the runs that it is offered, in a heap with the worst on top.
class Ranking {
 public:
  Ranking(std::vector<bool> descends, std::size_t count)
      : descends_(std::move(descends)), count_(count) {}

  // Takes a sweep's matches. The columns to sort by come first. Ties go to the newer sweep, then to
  // the lower index.
  void offer(ScannedSweep sweep, Filter::Matches& matches, std::span<ColumnValues> columns) {
    if (kept_.size() == count_ && count_ > 0 && !descends_.empty())
      drop_hopeless(matches, columns[0]);
    const bool* const first = std::begin(matches);
    const bool* const end = std::end(matches);
    for (const bool* match = first; (match = std::find(match, end, true)) != end; ++match) {
      const auto index = static_cast<int>(match - first);
      if (kept_.size() < count_ || beats_worst(sweep, index, columns)) keep(sweep, index, columns);
    }
  }

  // Best first, with the values of the columns that it did not sort by.
  std::vector<Hit> take(std::size_t skipped) {
    std::ranges::sort(kept_, precedes());
    std::vector<Hit> hits;
    for (Kept& each : std::span(kept_).subspan(std::min(skipped, kept_.size()))) {
      auto& values = hits.emplace_back(std::move(each.hit)).values;
      values.erase(values.begin(), values.begin() + std::ssize(descends_));
    }
    return hits;
  }

 private:
  struct Kept {
    Hit hit;
    std::size_t age = 0;

    std::pair<std::size_t, int> place() const { return {age, hit.index}; }
  };

  struct Order {
    const std::vector<bool>& descends;

    bool operator()(const Kept& a, const Kept& b) const {
      for (std::size_t i = 0; i < descends.size(); ++i) {
        const auto order = rank_values(a.hit.values[i], b.hit.values[i], descends[i]);
        if (std::is_neq(order)) return std::is_lt(order);
      }
      return a.place() < b.place();
    }
  };

  Order precedes() const { return {descends_}; }

  // Most matches end here, with nothing decoded.
  void drop_hopeless(Filter::Matches& matches, ColumnValues first_column) const {
    const config::Value& worst = kept_.front().hit.values[0];
    if (!worst.is_real()) return;
    const double sign = descends_[0] ? -1 : 1;
    const double bar = sign * worst.as_double();
    bool* const is_match = std::begin(matches);
    first_column.visit(
        matches.size(),
        [=](std::size_t index, double real) { is_match[index] &= !(sign * real > bar); },
        [](std::size_t, std::size_t, StoredValue) {});
  }

  void keep(ScannedSweep sweep, int index, std::span<ColumnValues> columns) {
    if (kept_.size() == count_) {
      std::ranges::pop_heap(kept_, precedes());
      kept_.pop_back();
    }
    Hit hit{sweep.number, index};
    hit.values.reserve(columns.size());
    for (ColumnValues& column : columns) hit.values.push_back(column.at(index).decode());
    kept_.push_back({std::move(hit), sweep.age});
    std::ranges::push_heap(kept_, precedes());
  }

  bool beats_worst(ScannedSweep sweep, int index, std::span<ColumnValues> columns) const {
    if (kept_.empty()) return false;
    const Kept& worst = kept_.front();
    for (std::size_t i = 0; i < descends_.size(); ++i) {
      const auto order =
          rank_values(columns[i].at(index).decode(), worst.hit.values[i], descends_[i]);
      if (std::is_neq(order)) return std::is_lt(order);
    }
    return std::pair(sweep.age, index) < worst.place();
  }

  std::vector<bool> descends_;
  std::size_t count_;
  std::vector<Kept> kept_;
};

// Reads some columns a sweep at a time; each once, however often it is named.
class Scan {
 public:
  Scan(sqlite::Connection& db, const std::vector<Column>& columns) {
    std::vector<Column> distinct;
    for (const Column& column : columns) places_.push_back(place_of(distinct, column));
    for (const Column& column : distinct) readers_.emplace_back(db, column);
  }

  // Valid until the next call.
  std::span<ColumnValues> read(std::int64_t sweep) {
    values_.clear();
    for (const std::size_t place : places_) values_.push_back(readers_[place].read(sweep));
    return values_;
  }

 private:
  std::vector<ColumnReader> readers_;
  std::vector<std::size_t> places_;  // of each column's reader
  std::vector<ColumnValues> values_;
};

// A job has no status if its run was removed, or could not be read.
void drop_missing_runs(Filter::Matches& matches, ColumnValues statuses) {
  statuses.visit(
      matches.size(), [](std::size_t, double) {},
      [&](std::size_t first, std::size_t end, StoredValue status) {
        if (status.is_null()) matches[std::slice(first, end - first, 1)] = false;
      });
}

}  // namespace

Hits search_runs(sqlite::Connection& db, const Catalog& catalog, const Query& query,
                 std::span<const Column> wanted) {
  const Filter filter(query.where, catalog);
  std::vector<Column> columns = filter.columns();
  columns.push_back({Column::Kind::field, "status"});
  std::vector<bool> descends;
  for (const std::string& key : query.sort) {
    descends.push_back(key.starts_with('-'));
    columns.push_back(catalog.find(without_minus(key)));
  }
  columns.insert(columns.end(), wanted.begin(), wanted.end());

  Hits hits;
  Ranking ranking(descends, query.offset + std::min(query.limit, SIZE_MAX - query.offset));
  Scan scan(db, columns);
  for (const ScannedSweep sweep : sweeps_to_scan(db, query.sweep)) {
    const std::span<ColumnValues> values = scan.read(sweep.number);
    const ColumnValues statuses = values[filter.columns().size()];
    Filter::Matches matches = filter.apply(values, statuses.size());
    drop_missing_runs(matches, statuses);
    hits.total += std::ranges::count(matches, true);
    ranking.offer(sweep, matches, values.subspan(filter.columns().size() + 1));
  }
  hits.page = ranking.take(query.offset);
  return hits;
}

}  // namespace xrun::results
