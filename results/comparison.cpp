#include "results/filter.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ctime>

#include "base/text.hpp"
#include "base/units.hpp"
#include "config/scalars.hpp"
#include "xrun/job/events.hpp"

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

// Returns what a word that is not a number means for this column.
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

std::string comparison_sql(const Comparison& comparison, Filter& filter) {
  using enum Comparison::Op;
  const auto& [column, op, text, is_quoted] = comparison;
  const std::size_t slot = find_or_add(filter.columns, column);
  const auto parameter = [&](const Value& value) {
    filter.parameters.push_back(value);
    return fmt::format("?{}", filter.parameters.size());
  };
  if (op == contains) {
    return fmt::format("instr(coalesce(spelling{0}, as_text(value{0})), {1})", slot,
                       parameter(text));
  }
  if (column.is_field("status")) check_status(text);
  Value literal = is_quoted ? Value(text) : config::argument_scalar(text);
  if (literal.is_string()) literal = meaning_of_word(column, text);

  if (op == equal || op == unequal) {
    std::string is_equal = fmt::format("value{} IS {}", slot, parameter(literal));
    if (column.is_field("tags")) {
      is_equal +=
          fmt::format(" OR instr(',' || value{} || ',', {})", slot, parameter(',' + text + ','));
    } else if (literal != Value(text)) {
      // Text may look like a number, as an id does.
      is_equal += fmt::format(" OR value{} IS {}", slot, parameter(text));
    }
    if (op == equal) return '(' + is_equal + ')';
    if (column.is_field("tags")) return fmt::format("(({}) IS NOT TRUE)", is_equal);
    return fmt::format("(value{} NOT NULL AND NOT ({}))", slot, is_equal);
  }

  if (!is_rankable(literal) || literal.is_bool()) return "false";
  const bool is_upper_bound = op == less || op == at_most;
  const std::string is_in_order =
      fmt::format("value{} {}{} {}", slot, is_upper_bound ? "<" : ">",
                  op == at_most || op == at_least ? "=" : "", parameter(literal));
  // SQLite puts all numbers before all text, and that before all blobs. A second bound keeps the
  // comparison to the literal's own type.
  if (is_upper_bound && literal.is_number()) return '(' + is_in_order + ')';
  const char* end_of_type = is_upper_bound ? ">= ''" : literal.is_number() ? "< ''" : "< x''";
  return fmt::format("({} AND value{} {})", is_in_order, slot, end_of_type);
}

}  // namespace xrun::results
