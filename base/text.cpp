#include "base/text.hpp"

#include <algorithm>
#include <charconv>

namespace xrun {
namespace {

// Units of `width` bytes. A torn last unit becomes a byte that is not UTF-8, for the reader to
// find.
std::string from_wide_units(std::string_view bytes, std::size_t width, bool big_endian) {
  const auto unit = [&](std::size_t at) {
    char32_t code = 0;
    for (std::size_t i = 0; i < width; ++i) {
      code = code << 8 | static_cast<unsigned char>(bytes[at + (big_endian ? i : width - 1 - i)]);
    }
    return code;
  };
  std::string text;
  for (std::size_t at = 0; at + width <= bytes.size(); at += width) {
    char32_t code = unit(at);
    if (code >> 10 == 0x36 && at + 2 * width <= bytes.size() && unit(at + width) >> 10 == 0x37) {
      at += width;
      code = 0x10000 + ((code & 0x3FF) << 10) + (unit(at) & 0x3FF);
    }
    append_utf8(text, is_surrogate(code) || code > 0x10FFFF ? 0xDCFF : code);
  }
  if (bytes.size() % width != 0) text += '\xFF';
  return text;
}

// Without a BOM, the zero bytes of the first character tell the encoding, as YAML specifies.
std::string to_utf8(std::string_view bytes) {
  const auto zero = [&](std::size_t i) { return i < bytes.size() && bytes[i] == '\0'; };
  const bool little_bom = bytes.starts_with("\xFF\xFE");
  if (zero(0) && zero(1)) return from_wide_units(bytes, 4, true);
  if ((little_bom || zero(1)) && zero(2) && zero(3)) return from_wide_units(bytes, 4, false);
  if (bytes.starts_with("\xFE\xFF") || zero(0)) return from_wide_units(bytes, 2, true);
  if (little_bom || zero(1)) return from_wide_units(bytes, 2, false);
  return std::string(bytes);
}

}  // namespace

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
  std::string text;
  for (const std::string& part : parts) {
    if (&part != parts.data()) text += separator;
    text += part;
  }
  return text;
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
  const char32_t stray = 0xDC00 + lead;
  const std::size_t tail = lead >= 0xF0 ? 3 : lead >= 0xE0 ? 2 : 1;
  if (lead < 0xC2 || lead > 0xF4 || position + tail > text.size()) return stray;
  char32_t code = lead & (0x3FU >> tail);
  for (const char c : text.substr(position, tail)) {
    if (!is_utf8_tail(c)) return stray;
    code = code << 6 | (static_cast<unsigned char>(c) & 0x3FU);
  }
  const char32_t least = tail == 3 ? 0x10000 : tail == 2 ? 0x800 : 0x80;
  if (code < least || code > 0x10FFFF || is_surrogate(code)) return stray;
  position += tail;
  return code;
}

void append_utf8(std::string& text, char32_t code) {
  if (code < 0x80 || (code >= 0xDC80 && code <= 0xDCFF)) {
    text += static_cast<char>(code & 0xFF);
    return;
  }
  const int tail = code >= 0x10000 ? 3 : code >= 0x800 ? 2 : 1;
  text += static_cast<char>(0xFF80U >> tail | code >> (6 * tail));
  for (int i = tail - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
}

std::size_t count_code_points(std::string_view text) {
  return text.size() - static_cast<std::size_t>(std::ranges::count_if(text, is_utf8_tail));
}

std::string decode_text(std::string_view bytes) {
  constexpr std::string_view bom = "\xEF\xBB\xBF";
  std::string text = to_utf8(bytes);
  std::string_view rest = text;
  while (rest.starts_with(bom)) rest.remove_prefix(bom.size());
  text = replace_all(rest, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  return text;
}

}  // namespace xrun
