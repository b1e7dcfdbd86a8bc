#include "results/parent_values.hpp"

#include <algorithm>
#include <map>
#include <memory>

namespace xrun::results {
namespace {

using Parents = std::map<std::int64_t, RunNumber>;  // by the number of the child

Parents read_parents(SQLite::Database& db) {
  SQLite::Statement rows(db,
                         "SELECT c.number, p.number, p.sweep_number FROM run_rows c INDEXED BY "
                         "run_parents JOIN run_rows p ON p.id = c.parent WHERE c.parent != ''");
  Parents parents;
  while (rows.executeStep()) {
    parents[rows.getColumn(0).getInt64()] = {rows.getColumn(1).getInt64(),
                                             rows.getColumn(2).getInt64()};
  }
  return parents;
}

std::vector<RunValues> read_generations(SQLite::Database& db, std::span<const RunNumber> runs,
                                        std::optional<std::span<const Column>> only,
                                        const Parents& parents, int generations) {
  std::vector<RunValues> values = read_values(db, runs, only);
  std::vector<RunNumber> wanted;
  std::map<std::int64_t, std::size_t> places;  // in `wanted`, by the number of the parent
  for (const RunNumber& run : runs) {
    const auto parent = parents.find(run.number);
    if (parent != parents.end() && places.emplace(parent->second.number, wanted.size()).second)
      wanted.push_back(parent->second);
  }
  if (generations == 0 || wanted.empty()) return values;
  const auto theirs = std::make_shared<const std::vector<RunValues>>(
      read_generations(db, wanted, only, parents, generations - 1));
  for (std::size_t i = 0; i < runs.size(); ++i) {
    if (const auto parent = parents.find(runs[i].number); parent != parents.end())
      values[i].set_parent({theirs, &theirs->at(places.at(parent->second.number))});
  }
  return values;
}

}  // namespace

std::vector<RunValues> read_values_with_parents(SQLite::Database& db,
                                                std::span<const RunNumber> runs,
                                                std::optional<std::span<const Column>> only) {
  int generations = only ? 0 : Column::most_generations;
  for (const Column& column : only.value_or(std::span<const Column>()))
    generations = std::max(generations, column.generation);
  return read_generations(db, runs, only, generations > 0 ? read_parents(db) : Parents(),
                          generations);
}

}  // namespace xrun::results
