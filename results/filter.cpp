#include "results/filter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.hpp"
#include "results/comparison.hpp"
#include "xrun/error.hpp"

namespace xrun::results {
namespace {

// any:  all {"or" all}
// all:  term {"and" term}
// term: "not" term | "(" any ")" | KEY OP VALUE
class FilterParser {
 public:
  using Test = Filter::Test;
  using Matches = Filter::Matches;
  using Values = std::span<const ColumnValues>;

  FilterParser(std::string_view text, const Catalog& catalog, std::vector<Column>& columns)
      : text_(text), catalog_(catalog), columns_(columns) {}

  Test parse() {
    if (is_at_end()) return [](Values, std::size_t jobs) { return Matches(true, jobs); };
    try {
      Test test = any();
      if (!is_at_end()) throw UsageError("expected 'and', 'or' or the end.");
      return test;
    } catch (const UnknownKey& error) {
      throw UnknownKey(with_place(error));
    } catch (const UsageError& error) {
      throw UsageError(with_place(error));
    }
  }

 private:
  static constexpr std::string_view blanks = " \t\r\n";
  static constexpr std::string_view ends_of_key = " \t\r\n=!<>~()";

  Test any() {
    std::vector<Test> tests{all()};
    while (take_word("or")) tests.push_back(all());
    if (tests.size() == 1) return tests.front();
    return [tests](Values values, std::size_t jobs) {
      Matches matches = tests.front()(values, jobs);
      for (const Test& test : std::span(tests).subspan(1)) matches |= test(values, jobs);
      return matches;
    };
  }

  Test all() {
    std::vector<Test> tests{term()};
    while (take_word("and")) tests.push_back(term());
    return [tests](Values values, std::size_t jobs) {
      Matches matches = tests.front()(values, jobs);
      for (const Test& test : std::span(tests).subspan(1)) matches &= test(values, jobs);
      return matches;
    };
  }

  Test term() {
    constexpr int deepest = 100;
    if (++depth_ > deepest) throw UsageError("the brackets go too deep.");
    Test test;
    if (take_word("not")) {
      test = [inner = term()](Values values, std::size_t jobs) {
        return Matches(!inner(values, jobs));
      };
    } else if (take("(")) {
      test = any();
      if (!take(")")) throw UsageError("expected 'and', 'or' or ')'.");
    } else {
      test = comparison();
    }
    --depth_;
    return test;
  }

  std::string with_place(const Error& error) const {
    const std::size_t column = count_code_points(text_.substr(0, token_));
    return fmt::format("in the filter, {}\n  {}\n  {:>{}}", error.what(), text_, '^', column + 1);
  }

  Test comparison() {
    const Column column = catalog_.find(key());
    const std::size_t slot = place_of(columns_, column);
    const Comparison::Op op = relation();
    const bool is_quoted = !is_at_end() && is_one_of(text_[position_], "'\"");
    return [slot, check = Comparison(column, op, value(is_quoted), is_quoted)](
               Values values, std::size_t jobs) { return check.apply(values[slot], jobs); };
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

  // From the opening character here to its match, with both.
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

  // Moves to the next token.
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
  std::vector<Column>& columns_;
  std::size_t position_ = 0;
  std::size_t token_ = 0;  // where the latest token starts
  int depth_ = 0;
};

}  // namespace

Filter::Filter(std::string_view text, const Catalog& catalog)
    : test_(FilterParser(text, catalog, columns_).parse()) {}

}  // namespace xrun::results
