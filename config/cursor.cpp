#include "config/cursor.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace xrun::config {

bool Cursor::take(std::string_view word) {
  if (!rest().starts_with(word)) return false;
  position_ += word.size();
  return true;
}

bool Cursor::take_spaced(std::string_view word) {
  const std::size_t start = position_;
  skip_spaces();
  if (take(word)) return true;
  position_ = start;
  return false;
}

bool Cursor::take_unquoted(std::string& value, bool colons) {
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

std::string Cursor::found() const {
  if (at_end()) return "the end";
  std::size_t end = position_;
  next_code_point(text_, end);
  return Value(std::string(text_.substr(position_, end - position_))).repr();
}

void Cursor::fail(std::string_view message) const {
  constexpr std::size_t context = 80;
  std::size_t start = position_ - std::min(position_, context);
  while (start > 0 && is_utf8_tail(text_[start])) --start;
  std::string shown = abbreviate(text_.substr(start));
  std::ranges::replace_if(shown, [](char c) { return is_ascii(c) && c < ' '; }, ' ');
  const std::size_t column = count_code_points(text_.substr(start, position_ - start));
  place_.fail(fmt::format("{}\n  {}\n  {}^", message, shown, std::string(column, ' ')));
}

}  // namespace xrun::config
