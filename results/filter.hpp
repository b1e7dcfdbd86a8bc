#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <valarray>
#include <vector>

#include "results/column_values.hpp"
#include "results/columns.hpp"

namespace xrun::results {

// A condition on runs, as --where takes it. docs/results.md gives the language.
class Filter {
 public:
  using Matches = std::valarray<bool>;
  using Test = std::function<Matches(std::span<const ColumnValues>, std::size_t)>;

  // Blank text matches every run. A mistake is a UsageError that points at its place.
  Filter(std::string_view text, const Catalog& catalog);

  const std::vector<Column>& columns() const { return columns_; }
  // Which of a sweep's jobs match, given their values in columns(). More columns may follow.
  Matches apply(std::span<const ColumnValues> values, std::size_t jobs) const {
    return test_(values, jobs);
  }

 private:
  std::vector<Column> columns_;
  Test test_;
};

}  // namespace xrun::results
