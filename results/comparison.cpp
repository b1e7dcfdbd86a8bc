#include "results/comparison.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <utility>

#include "base/text.hpp"
#include "base/units.hpp"
#include "config/scalars.hpp"
#include "xrun/error.hpp"

namespace xrun::results {
namespace {

using config::Value;

double parse_local_time(const std::string& text) {
  for (const char* format : {"%F", "%F %R", "%F %T", "%FT%R", "%FT%T"}) {
    std::tm time{.tm_isdst = -1};
    const char* end = ::strptime(text.c_str(), format, &time);
    if (end != nullptr && *end == '\0') return static_cast<double>(std::mktime(&time));
  }
  throw UsageError(fmt::format("'{}' is no time. Write 2030-01-31 or 2030-01-31T14:00.", text));
}

void check_status(const std::string& text) {
  if (job::parse_status(text)) return;
  std::vector<std::string> names;
  for (int i = 0; i <= static_cast<int>(job::Status::lost); ++i) {
    names.emplace_back(job::status_name(static_cast<job::Status>(i)));
  }
  throw UsageError(fmt::format("'{}' is no status.{} There are {}.", text,
                               did_you_mean(text, names), fmt::join(names, ", ")));
}

// What a word that is not a number means for this column.
Value meaning_of_word(const Column& column, const std::string& text) {
  if (column.is_field("started") || column.is_field("ended")) return parse_local_time(text);
  if (column.is_field("duration")) {
    if (const auto duration = parse_duration(text)) return duration->count();
    throw UsageError(fmt::format("'{}' is no duration. Write 90, 5m, 2h or 1:30:00.", text));
  }
  if (column.is_metric()) {
    throw UsageError(fmt::format("a metric is a number, and '{}' is none.", text));
  }
  return text;
}

}  // namespace

Comparison::Comparison(const Column& column, Op op, std::string text, bool is_quoted)
    : op_(op),
      text_(std::move(text)),
      literal_(is_quoted ? Value(text_) : config::argument_scalar(text_)),
      is_about_tags_(column.is_field("tags")) {
  if (op == Op::contains) return;
  if (column.is_field("status")) check_status(text_);
  if (literal_.is_string()) literal_ = meaning_of_word(column, text_);
}

bool Comparison::equals(const Value& value) const {
  if (!is_rankable(value)) return value == literal_;
  if (!value.is_string()) return std::is_eq(compare_values(value, literal_));
  if (is_about_tags_) return contains(',' + value.as_string() + ',', ',' + text_ + ',');
  return value.as_string() == text_;  // an id may look like a number
}

bool Comparison::holds_for(const Value& value) const {
  if (op_ == Op::equal) return equals(value);
  if (op_ == Op::unequal) return !equals(value) && (!value.is_null() || is_about_tags_);
  if (op_ == Op::contains) return !value.is_null() && contains(value.text(), text_);
  const bool are_alike = value.is_number() ? literal_.is_number() : value.kind() == literal_.kind();
  if (!are_alike || !is_rankable(value) || !is_rankable(literal_)) return false;
  return holds_in(compare_values(value, literal_));
}

bool Comparison::holds_in(std::weak_ordering order) const {
  if (std::is_lt(order)) return op_ == Op::less || op_ == Op::at_most || op_ == Op::unequal;
  if (std::is_gt(order)) return op_ == Op::greater || op_ == Op::at_least || op_ == Op::unequal;
  return op_ == Op::equal || op_ == Op::at_most || op_ == Op::at_least;
}

// A metric has another real number for each job. Those are neither decoded nor branched on.
std::valarray<bool> Comparison::apply(ColumnValues values, std::size_t jobs) const {
  const bool is_about_numbers =
      op_ != Op::contains && literal_.is_number() && is_rankable(literal_);
  const double number = is_about_numbers ? literal_.as_double() : 0;
  const std::array holds_if{op_ == Op::unequal,  // for NaN
                            holds_in(std::weak_ordering::less),
                            holds_in(std::weak_ordering::greater),
                            holds_in(std::weak_ordering::equivalent)};
  std::valarray<bool> matches(jobs);
  const auto holds_for_real = [&](double real) {
    return is_about_numbers ? holds_if[(real <= number ? 1 : 0) + (real >= number ? 2 : 0)]
                            : holds_for(real);
  };
  bool* const first_match = std::begin(matches);
  values.visit(
      jobs, [&](std::size_t index, double real) { first_match[index] = holds_for_real(real); },
      [&](std::size_t first, std::size_t end, StoredValue value) {
        std::string_view bytes = value.bytes();
        double real = 0;
        const bool holds =
            StoredValue::take_real(bytes, real) ? holds_for_real(real) : holds_for(value.decode());
        std::fill(first_match + first, first_match + end, holds);
      });
  return matches;
}

}  // namespace xrun::results
