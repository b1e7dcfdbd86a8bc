#include "base/text.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <boost/beast/core/detail/base64.hpp>
#include <boost/locale/utf.hpp>
#include <charconv>

namespace xrun {

using Utf8 = boost::locale::utf::utf_traits<char>;

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (;;) {
    const auto end = text.find(separator);
    parts.emplace_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

std::string join_path(std::string_view head, std::string_view tail, char separator) {
  std::string path(head);
  if (!head.empty() && !tail.empty()) path += separator;
  return path += tail;
}

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (is_letter(c)) c |= 0x20;
  }
  return lower;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (auto at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result += text;
}

std::string to_base64(std::string_view bytes) {
  std::string text(boost::beast::detail::base64::encoded_size(bytes.size()), '\0');
  text.resize(boost::beast::detail::base64::encode(text.data(), bytes.data(), bytes.size()));
  return text;
}

std::string from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  bytes.resize(boost::beast::detail::base64::decode(bytes.data(), text.data(), text.size()).first);
  return bytes;
}

std::string abbreviate(std::string_view text) {
  std::size_t end = 200;
  if (text.size() <= end) return std::string(text);
  while (end > 0 && is_utf8_tail(text[end])) --end;
  return std::string(text.substr(0, end)) + "...";
}

bool is_identifier(std::string_view text) {
  return !text.empty() && (is_letter(text[0]) || text[0] == '_') &&
         std::ranges::all_of(text, [](char c) { return is_word_char(c) || c == '-'; });
}

std::optional<std::size_t> parse_index(std::string_view text) {
  std::size_t index = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), index);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return index;
}

char32_t next_code_point(std::string_view text, std::size_t& position) {
  const auto lead = static_cast<unsigned char>(text[position++]);
  if (lead < 0x80) return lead;
  auto next = text.begin() + position - 1;
  const char32_t code = Utf8::decode(next, text.end());
  if (!boost::locale::utf::is_valid_codepoint(code)) return 0xDC00 + lead;
  position = next - text.begin();
  return code;
}

void append_utf8(std::string& text, char32_t code) {
  const bool is_one_byte = code < 0x80 || (code >= 0xDC80 && code <= 0xDCFF);
  if (is_one_byte) {
    text += static_cast<char>(code & 0xFF);
  } else {
    Utf8::encode(code, std::back_inserter(text));
  }
}

std::size_t count_code_points(std::string_view text) {
  return text.size() - static_cast<std::size_t>(std::ranges::count_if(text, is_utf8_tail));
}

}  // namespace xrun
