#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "config/value.hpp"
#include "runner/db/columns.hpp"

namespace xrun::runner {

// A condition on runs, as --where takes it. docs/results.md gives the language.
class Filter {
 public:
  // A run's values, in the order of columns(). More may follow.
  using Values = std::span<const config::Value* const>;

  // Blank text matches every run. A mistake is a UsageError that points at its place.
  Filter(std::string_view text, const Catalog& catalog);

  const std::vector<Column>& columns() const { return columns_; }
  bool matches(Values values) const { return test_(values); }

 private:
  std::vector<Column> columns_;
  std::function<bool(Values)> test_;
};

}  // namespace xrun::runner
