#include "results/filter.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <span>

#include "base/text.hpp"
#include "base/units.hpp"
#include "config/scalars.hpp"
#include "xrun/job/events.hpp"

namespace xrun::results {
namespace {

using config::Value;

// One `KEY OP VALUE` of a filter.
struct Comparison {
  enum class Op { equal, unequal, less, at_most, greater, at_least, contains };

  Column column;
  Op op = Op::equal;
  std::string text;
  bool is_quoted = false;  // quoted text is never a number, a boolean or null
};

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
  for (int i = 0; i <= static_cast<int>(job::Status::unknown); ++i) {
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
  if (column == Column::size()) {
    if (const auto bytes = parse_memory(text)) return static_cast<std::int64_t>(*bytes);
    throw UsageError(fmt::format("'{}' is no size. Write 4096, 500K, 20M or 2G.", text));
  }
  if (column.is_metric()) {
    throw UsageError(fmt::format("a metric is a number, and '{}' is none.", text));
  }
  return text;
}

// Returns the comparison's condition, and adds its column and parameters to the filter. Throws a
// UsageError for a value that the column cannot have.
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
    } else if (column.is_field("sweep")) {
      const Column name{Column::Kind::field, "sweep_name", column.generation};
      is_equal +=
          fmt::format(" OR value{} IS {}", find_or_add(filter.columns, name), parameter(text));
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

// SQLite limits the depth of an expression, so a long list is joined as a balanced tree.
std::string join_conditions(std::span<const std::string> conditions, std::string_view word) {
  if (conditions.size() == 1) return conditions.front();
  const std::size_t half = conditions.size() / 2;
  return fmt::format("({} {} {})", join_conditions(conditions.first(half), word), word,
                     join_conditions(conditions.subspan(half), word));
}

// Each rule of this grammar is a method, which returns SQL.
//   any:  all {"or" all}
//   all:  term {"and" term}
//   term: "not" term | "(" any ")" | KEY OP VALUE
class FilterParser {
 public:
  FilterParser(std::string_view text, const Catalog& catalog) : text_(text), catalog_(catalog) {}

  Filter parse() {
    try {
      if (!is_at_end()) filter_.sql = any();
      if (!is_at_end()) throw UsageError("expected 'and', 'or' or the end.");
      return std::move(filter_);
    } catch (const UnknownKey& error) {
      throw UnknownKey(with_place(error));
    } catch (const UsageError& error) {
      throw UsageError(with_place(error));
    }
  }

 private:
  static constexpr std::string_view blanks = " \t\r\n";
  static constexpr std::string_view ends_of_key = " \t\r\n=!<>~()";

  std::string any() {
    std::vector<std::string> conditions{all()};
    while (take_word("or")) conditions.push_back(all());
    return join_conditions(conditions, "OR");
  }

  std::string all() {
    std::vector<std::string> conditions{term()};
    while (take_word("and")) conditions.push_back(term());
    return join_conditions(conditions, "AND");
  }

  std::string term() {
    constexpr int deepest = 100;
    if (++depth_ > deepest) throw UsageError("the brackets go too deep.");
    std::string condition;
    if (take_word("not")) {
      condition = fmt::format("({} IS NOT TRUE)", term());  // NOT would leave NULL as it is
    } else if (take("(")) {
      condition = any();
      if (!take(")")) throw UsageError("expected 'and', 'or' or ')'.");
    } else {
      condition = comparison();
    }
    --depth_;
    return condition;
  }

  std::string with_place(const Error& error) const {
    const std::size_t column = count_code_points(text_.substr(0, token_));
    return fmt::format("in the filter, {}\n  {}\n  {:>{}}", error.what(), text_, '^', column + 1);
  }

  std::string comparison() {
    constexpr int most = 2000;
    if (++comparisons_ > most) {
      throw UsageError(fmt::format("there are more than {} comparisons. Use 'xrun sql'.", most));
    }
    Comparison parsed{catalog_.find(key()), relation()};
    parsed.is_quoted = !is_at_end() && is_one_of(text_[position_], "'\"");
    parsed.text = value(parsed.is_quoted);
    return comparison_sql(parsed, filter_);
  }

  std::string_view key() {
    if (!is_at_end() && text_[position_] == '`') return enclosed('`');
    if (until(ends_of_key).empty()) throw UsageError("expected a config key or a metric.");
    if (text_.substr(position_).starts_with('(')) enclosed(')');
    return text_.substr(token_, position_ - token_);
  }

  Comparison::Op relation() {
    using enum Comparison::Op;
    constexpr std::array<std::pair<std::string_view, Comparison::Op>, 8> signs{{{"==", equal},
                                                                                {"=", equal},
                                                                                {"!=", unequal},
                                                                                {"<=", at_most},
                                                                                {"<", less},
                                                                                {">=", at_least},
                                                                                {">", greater},
                                                                                {"~", contains}}};
    for (const auto& [sign, op] : signs) {
      if (take(sign)) return op;
    }
    throw UsageError("expected one of = != < <= > >= ~.");
  }

  std::string value(bool is_quoted) {
    if (is_quoted) {
      const std::string_view quoted = enclosed(text_[position_]);
      return std::string(quoted.substr(1, quoted.size() - 2));
    }
    if (text_.substr(position_).starts_with('[')) {
      return replace_all(enclosed(']'), ", ", ",");
    }
    const std::string_view word = until(" \t\r\n<>)");
    if (word.empty() || word.starts_with('=')) throw UsageError("expected a value.");
    return std::string(word);
  }

  // Takes the text from the opening character here to its match, with both of them.
  std::string_view enclosed(char closing) {
    const std::size_t start = position_;
    for (int open = 1; open > 0;) {
      if (++position_ == text_.size()) {
        throw UsageError(fmt::format("the closing {} is missing.", closing));
      }
      open += text_[position_] == closing ? -1 : text_[position_] == text_[start] ? 1 : 0;
    }
    return text_.substr(start, ++position_ - start);
  }

  std::string_view until(std::string_view ends) {
    const std::size_t start = position_;
    position_ = std::min(text_.find_first_of(ends, start), text_.size());
    return text_.substr(start, position_ - start);
  }

  // Moves to the next token first.
  bool is_at_end() {
    token_ = position_ = std::min(text_.find_first_not_of(blanks, position_), text_.size());
    return position_ == text_.size();
  }

  bool take(std::string_view sign) {
    if (is_at_end() || !text_.substr(position_).starts_with(sign)) return false;
    position_ += sign.size();
    return true;
  }

  bool take_word(std::string_view word) {
    if (!is_at_end() && lower_case(until(ends_of_key)) == word) return true;
    position_ = token_;
    return false;
  }

  std::string_view text_;
  const Catalog& catalog_;
  Filter filter_;
  std::size_t position_ = 0;
  std::size_t token_ = 0;  // where the latest token starts
  int depth_ = 0;
  int comparisons_ = 0;
};

}  // namespace

Filter parse_filter(std::string_view text, const Catalog& catalog) {
  return FilterParser(text, catalog).parse();
}

}  // namespace xrun::results
