#include "results/search.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sqlite3.h>

#include <algorithm>
#include <future>
#include <map>
#include <set>

#include "results/disk_size.hpp"
#include "results/filter.hpp"
#include "results/index_file.hpp"

namespace xrun::results {
namespace {

thread_local std::size_t matches_counted = 0;

// As the first term of an ORDER BY, this SQL function is called once for each row that matches. A
// second query for the count would take as long as the search itself.
void count_match(sqlite3_context* /*context*/, int /*count*/, sqlite3_value** /*arguments*/) {
  ++matches_counted;
}

// This SQL function writes a float as a list of runs does, and passes other values on.
void as_text(sqlite3_context* context, int /*count*/, sqlite3_value** arguments) {
  if (sqlite3_value_type(*arguments) != SQLITE_FLOAT) {
    return sqlite3_result_value(context, *arguments);
  }
  const std::string text = config::Value(sqlite3_value_double(*arguments)).text();
  sqlite3_result_text(context, text.c_str(), -1, SQLITE_TRANSIENT);
}

// The sizes of the runs' directories, for the time of one search. SQL asks for each several times.
struct MeasuredSizes {
  Path root;
  std::map<std::string, std::int64_t> by_dir;
};

void size_of_dir(sqlite3_context* context, int /*count*/, sqlite3_value** arguments) {
  auto& sizes = *static_cast<MeasuredSizes*>(sqlite3_user_data(context));
  const auto* dir = reinterpret_cast<const char*>(sqlite3_value_text(*arguments));
  const auto [entry, is_new] = sizes.by_dir.try_emplace(dir != nullptr ? dir : "");
  if (is_new) entry->second = static_cast<std::int64_t>(size_of_tree(sizes.root / entry->first));
  sqlite3_result_int64(context, entry->second);
}

// Returns the value or the spelling that an ancestor of the run `r` has for a key.
std::string value_of_ancestor(int generation, std::int64_t key, const char* part) {
  std::string id = "r.parent";
  while (--generation > 0) id = fmt::format("(SELECT parent FROM run_rows WHERE id = {})", id);
  return fmt::format(
      "(SELECT iif(v.id IS NULL, d.{0}, v.{0}) FROM run_rows p JOIN default_rows d ON d.sweep = "
      "p.sweep_number AND d.key = {1} LEFT JOIN value_rows v ON v.id = d.base_id + p.number WHERE "
      "p.id = {2})",
      part, key, id);
}

// Returns a SELECT of all runs, with valueN and spellingN for each column.
std::string runs_with_values(SQLite::Database& db, const std::vector<Column>& columns) {
  constexpr std::size_t most_joined = 30;  // SQLite joins at most 64 tables
  std::string values;
  std::string sweep_joins;
  std::string run_joins;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (columns[i] == Column::size()) {
      values += fmt::format(", size_of_dir(r.dir) AS value{0}, NULL AS spelling{0}", i);
      continue;
    }
    const std::int64_t key = key_number(db, columns[i]);
    const std::string of_sweep = fmt::format(
        " LEFT JOIN default_rows d{0} ON d{0}.sweep = s.number AND d{0}.key = {1}", i, key);
    const std::string of_run =
        fmt::format(" LEFT JOIN value_rows v{0} ON v{0}.id = d{0}.base_id + r.number", i);
    for (const char* part : {"value", "spelling"}) {
      // The iif alone says the same, but takes a tenth longer.
      std::string value =
          fmt::format("coalesce(v{0}.{1}, iif(v{0}.id IS NULL, d{0}.{1}, NULL))", i, part);
      if (columns[i].generation > 0) {
        value = value_of_ancestor(columns[i].generation, key, part);
      } else if (i >= most_joined) {
        value = fmt::format("(SELECT {} FROM (SELECT 1){}{})", value, of_sweep, of_run);
      }
      values += fmt::format(", {} AS {}{}", value, part, i);
    }
    if (i >= most_joined || columns[i].generation > 0) continue;
    sweep_joins += of_sweep;
    run_joins += of_run;
  }
  // Ties go to the newest sweep. If that comes first, a sort with a limit drops the others at once.
  return fmt::format(
      "SELECT r.number, s.number AS sweep, created, name, [index]{} FROM sweep_rows s INDEXED BY "
      "newest_sweeps{} CROSS JOIN run_rows r ON sweep_number = s.number{}",
      values, sweep_joins, run_joins);
}

// Returns the terms of an ORDER BY, and adds the columns that they name.
std::string order_terms(const Query& query, const Catalog& catalog, std::vector<Column>& columns) {
  std::string terms;
  for (std::set<std::size_t> sorted; const std::string& key : query.sort) {
    const std::size_t slot = find_or_add(columns, catalog.find(without_minus(key)));
    if (!sorted.insert(slot).second) continue;
    // The blob is NaN, which comes after all values and before null.
    terms += fmt::format("nullif(value{0}, x'6e616e') {1} NULLS LAST, value{0} IS NULL, ", slot,
                         key.starts_with('-') ? "DESC" : "ASC");
  }
  return terms + "created DESC, name DESC, [index]";
}

// The filter and the order of a query, as SQL.
class Search {
 public:
  Search(const Catalog& catalog, const Query& query, Path root)
      : query_(query),
        root_(std::move(root)),
        filter_(parse_filter(query.where, catalog)),
        order_(order_terms(query, catalog, filter_.columns)) {
    constexpr std::size_t most_columns = 500;
    if (filter_.columns.size() > most_columns) {
      throw UsageError(
          fmt::format("a filter and an order may name {} different keys in all. Use "
                      "'xrun sql' for more.",
                      most_columns));
    }
  }

  bool is_filtered() const { return !filter_.sql.empty(); }

  // The page's total counts only if there is a filter.
  Page<RunNumber> run(SQLite::Database& db) const {
    const auto middle = middle_sweep(db);
    return middle ? run_in_halves(db, *middle) : run_on(db, "true", query_.offset, query_.limit);
  }

 private:
  // Returns the sweep at which to halve the runs, if that is worth a thread.
  std::optional<std::int64_t> middle_sweep(SQLite::Database& db) const {
    constexpr std::size_t longest_list = 1000;
    if (db.getFilename() == ":memory:" || !query_.sweep.empty() || query_.limit > longest_list ||
        query_.offset > longest_list)
      return std::nullopt;
    const std::int64_t last = db.execAndGet("SELECT max(number) FROM run_rows").getInt64();
    if (last < runs_worth_two_threads) return std::nullopt;
    const std::string middle = fmt::format(
        "SELECT sweep_number FROM run_rows WHERE number >= {} ORDER BY number LIMIT 1", last / 2);
    return db.execAndGet(middle).getInt64();
  }

  // Two threads find the first runs of each half, and a third search puts those in order. The
  // transaction of `db` keeps writers out, so the second connection sees the same runs.
  Page<RunNumber> run_in_halves(SQLite::Database& db, std::int64_t middle) const {
    const std::size_t wanted = query_.offset + query_.limit;
    auto later = std::async(std::launch::async | std::launch::deferred, [&] {
      return run_on(*second_reader(db), fmt::format("sweep >= {}", middle), 0, wanted);
    });
    std::set<std::int64_t> numbers;
    std::set<std::int64_t> sweeps;
    std::size_t total = 0;
    for (const auto& half :
         {run_on(db, fmt::format("sweep < {}", middle), 0, wanted), later.get()}) {
      total += half.total;
      for (const RunNumber& run : half.runs) {
        numbers.insert(run.number);
        sweeps.insert(run.sweep);
      }
    }
    // The plus signs keep SQLite from trying every number in every sweep.
    const std::string among = fmt::format("+sweep IN ({}) AND +number IN ({})",
                                          fmt::join(sweeps, ","), fmt::join(numbers, ","));
    return {run_on(db, among, query_.offset, query_.limit).runs, total};
  }

  // `among` is a condition on a run's `number` and on that of its `sweep`.
  Page<RunNumber> run_on(SQLite::Database& db, const std::string& among, std::size_t offset,
                         std::size_t limit) const {
    db.createFunction("count_match", 0, false, nullptr, count_match);
    db.createFunction("as_text", 1, true, nullptr, as_text);
    MeasuredSizes sizes{root_};
    db.createFunction("size_of_dir", 1, false, &sizes, size_of_dir);
    const auto sql_count = [](std::size_t count) {
      return std::min<std::size_t>(count, INT32_MAX);
    };
    // With a limit of 0, SQLite would look at no row and so count none.
    SQLite::Statement rows(
        db, fmt::format("SELECT number, sweep FROM ({}) WHERE {} AND {} AND {} ORDER BY {}{} "
                        "LIMIT {} OFFSET {}",
                        runs_with_values(db, filter_.columns), among,
                        is_filtered() ? filter_.sql : "true",
                        query_.sweep.empty() ? "true" : "name = :sweep",
                        is_filtered() ? "count_match(), " : "", order_,
                        std::max<std::size_t>(sql_count(limit), 1), sql_count(offset)));
    for (int place = 0; const config::Value& value : filter_.parameters)
      bind_value(rows, ++place, value);
    if (!query_.sweep.empty()) rows.bind(":sweep", query_.sweep);

    Page<RunNumber> page;
    matches_counted = 0;
    while (rows.executeStep() && page.runs.size() < limit) {
      page.runs.push_back(rows.getColumns<RunNumber, 2>());
    }
    page.total = matches_counted;
    return page;
  }

  const Query& query_;
  Path root_;
  Filter filter_;
  std::string order_;
};

}  // namespace

Page<RunNumber> search_runs(SQLite::Database& db, const Catalog& catalog, const Query& query,
                            const Path& root) {
  const Search search(catalog, query, root);
  Page<RunNumber> page = search.run(db);
  if (search.is_filtered()) return page;

  SQLite::Statement all(db, "SELECT sum(runs) FROM sweep_rows WHERE ? IN ('', name)");
  all.bind(1, query.sweep);
  all.executeStep();
  page.total = all.getColumn(0).getInt64();
  if (page.runs.size() != std::min(query.limit, page.total - std::min(query.offset, page.total))) {
    throw_damaged("a run's row is missing");
  }
  return page;
}

}  // namespace xrun::results
