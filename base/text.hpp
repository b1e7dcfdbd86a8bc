#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace xrun {

// ASCII classes that, unlike <cctype>, ignore the locale.
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr bool is_word_char(char c) { return is_letter(c) || is_digit(c) || c == '_'; }
constexpr bool is_space(char c) { return c == ' ' || c == '\t'; }
constexpr bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80; }
constexpr bool is_utf8_tail(char c) { return (static_cast<unsigned char>(c) & 0xC0) == 0x80; }
constexpr bool is_one_of(char c, std::string_view set) {
  return set.find(c) != std::string_view::npos;
}
constexpr bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// Whether `word` is in a list of words that single spaces set apart.
constexpr bool is_among(std::string_view word, std::string_view list) {
  for (std::size_t start = 0, end = 0; start < list.size(); start = end + 1) {
    end = std::min(list.find(' ', start), list.size());
    if (end > start && list.substr(start, end - start) == word) return true;
  }
  return false;
}

// Keeps empty parts, so the result has at least one.
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
// Puts the separator only between parts that are not empty.
std::string join_path(std::string_view head, std::string_view tail, char separator);
std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
std::string to_base64(std::string_view bytes);
std::string from_base64(std::string_view text);
// Cuts text that is too long for a message.
std::string abbreviate(std::string_view text);
// An identifier starts with a letter or `_`, and may go on with digits and `-` too.
bool is_identifier(std::string_view text);
// Returns nothing unless the text is all digits.
std::optional<std::size_t> parse_index(std::string_view text);

// Reads the character at `position` and moves past it. As in Python, a byte that is not UTF-8
// gives U+DC80 to U+DCFF, which append_utf8() turns back into that byte.
char32_t next_code_point(std::string_view text, std::size_t& position);
void append_utf8(std::string& text, char32_t code);
constexpr bool is_surrogate(char32_t code) { return code >= 0xD800 && code <= 0xDFFF; }
std::size_t count_code_points(std::string_view text);
inline constexpr std::string_view byte_order_mark = "\ufeff";

// Compares in constant time, so that timing does not tell how much of a guess was right.
inline bool is_same_secret(std::string_view guess, std::string_view secret) {
  if (guess.size() != secret.size()) return false;
  int difference = 0;
  for (std::size_t i = 0; i < secret.size(); ++i) difference |= guess[i] ^ secret[i];
  return difference == 0;
}

}  // namespace xrun
