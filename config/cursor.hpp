#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

#include "base/text.hpp"
#include "config/limits.hpp"
#include "xrun/config/value.hpp"

namespace xrun::config {

// In an unquoted value these characters need a backslash. Those of is_unquoted_char() do not.
inline constexpr std::string_view escaped_characters = "\\()[]{}:=, \t";
constexpr bool is_unquoted_char(char c) { return is_word_char(c) || is_one_of(c, "/-\\+.$%*@?|"); }

// What the parsers of overrides, interpolations and `eval` share: a position in a short text.
class Cursor {
 protected:
  Cursor(std::string_view text, Origin place) : text_(text), place_(std::move(place)) {}

  bool at_end() const { return position_ >= text_.size(); }
  std::string_view rest() const { return text_.substr(position_); }
  // Returns '\0' past the end.
  char peek(std::size_t ahead = 0) const {
    return position_ + ahead < text_.size() ? text_[position_ + ahead] : '\0';
  }
  bool take(std::string_view word) {
    if (!rest().starts_with(word)) return false;
    position_ += word.size();
    return true;
  }

  template <class Predicate>
  std::string_view take_while(Predicate wanted) {
    const std::size_t start = position_;
    while (!at_end() && wanted(peek())) ++position_;
    return text_.substr(start, position_ - start);
  }
  void skip_spaces() { take_while(is_space); }
  // Takes `word` with the spaces before it, or nothing.
  bool take_spaced(std::string_view word) {
    const std::size_t start = position_;
    skip_spaces();
    if (take(word)) return true;
    position_ = start;
    return false;
  }

  // Takes one character of an unquoted value in an override or a resolver's argument. Spaces
  // count only if more of the value follows them. Returns false at the value's end.
  bool take_unquoted(std::string& value, bool colons) {
    const auto belongs = [&](char c) { return is_unquoted_char(c) || (colons && c == ':'); };
    if (is_space(peek())) {
      const std::string_view spaces = take_while(is_space);
      if (!belongs(peek())) return false;
      value += spaces;
      return true;
    }
    if (!belongs(peek())) return false;
    if (peek() == '\\' && is_one_of(peek(1), escaped_characters)) ++position_;
    value += text_[position_++];
    return true;
  }

  // Names the next character for a message: "'x'" or "the end".
  std::string found() const {
    if (at_end()) return "the end";
    std::size_t end = position_;
    next_code_point(text_, end);
    return Value(std::string(text_.substr(position_, end - position_))).repr();
  }

  // Throws a UsageError that shows the text with a caret under the position.
  [[noreturn]] void fail(std::string_view message) const {
    constexpr std::size_t context = 80;
    std::size_t start = position_ - std::min(position_, context);
    while (start > 0 && is_utf8_tail(text_[start])) --start;
    std::string shown = abbreviate(text_.substr(start));
    std::ranges::replace_if(shown, [](char c) { return is_ascii(c) && c < ' '; }, ' ');
    const std::size_t column = count_code_points(text_.substr(start, position_ - start));
    place_.fail(fmt::format("{}\n  {}\n  {}^", message, shown, std::string(column, ' ')));
  }

  Nesting nest() { return {depth_, place_}; }

  std::string_view text_;
  std::size_t position_ = 0;
  Origin place_;

 private:
  int depth_ = 0;
};

}  // namespace xrun::config
