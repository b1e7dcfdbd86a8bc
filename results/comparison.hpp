#pragma once

#include <compare>
#include <string>
#include <valarray>

#include "results/column_values.hpp"
#include "results/columns.hpp"
#include "xrun/config/value.hpp"

namespace xrun::results {

// One `KEY OP VALUE` of a filter.
class Comparison {
 public:
  enum class Op { equal, unequal, less, at_most, greater, at_least, contains };

  // Quoted text is never a number, a boolean or null. Throws a UsageError for a value that the
  // column cannot have.
  Comparison(const Column& column, Op op, std::string text, bool is_quoted);

  // For which of a sweep's jobs it holds.
  std::valarray<bool> apply(ColumnValues values, std::size_t jobs) const;

 private:
  bool holds_for(const config::Value& value) const;
  bool holds_in(std::weak_ordering order) const;
  bool equals(const config::Value& value) const;

  Op op_;
  std::string text_;
  config::Value literal_;
  bool is_about_tags_;
};

}  // namespace xrun::results
