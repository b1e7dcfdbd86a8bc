#include "trainer/data/text_encoding.hpp"

#include <fmt/format.h>
#include <iconv.h>

#include <clocale>
#include <cstdint>
#include <cwctype>
#include <optional>

#include "base/text.hpp"
#include "xrun/error.hpp"

namespace xrun::trainer {
namespace {

std::optional<std::string> convert_to_utf8(std::string& bytes, const char* encoding) {
  auto* converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return std::nullopt;
  std::string text((encoding == std::string_view("UTF-8") ? 1 : 3) * bytes.size(), '\0');
  auto* from = bytes.data();
  auto* to = text.data();
  auto unread = bytes.size();
  auto room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  if (unread > 0) return std::nullopt;
  text.resize(text.size() - room);
  return text;
}

const char* likely_encoding(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe") || bytes.find('\0') == 1) return "UTF-16LE";
  if (bytes.starts_with("\xfe\xff") || bytes.starts_with('\0')) return "UTF-16BE";
  return "UTF-8";
}

char32_t plain_letter(char32_t code) {
  static const auto unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (code >= U'！' && code <= U'～') code -= U'！' - U'!';
  code = unicode != nullptr ? towlower_l(code, unicode) : std::towlower(code);
  constexpr std::u32string_view unaccented = U"aaaaaaæceeeeiiiiðnooooo÷øuuuuyþy";
  return code >= U'à' && code <= U'ÿ' ? unaccented[code - U'à'] : code;
}

}  // namespace

std::string to_utf8(std::string bytes, std::string_view name) {
  auto text = convert_to_utf8(bytes, likely_encoding(bytes));
  if (!text) text = convert_to_utf8(bytes, "WINDOWS-1252");
  if (!text || text->find('\0') != std::string::npos) {
    throw Error(fmt::format("{} is not a text file; save it as CSV, in UTF-8", name));
  }
  constexpr std::string_view byte_order_mark = "\ufeff";
  while (text->starts_with(byte_order_mark)) text->erase(0, byte_order_mark.size());
  return std::move(*text);
}

std::string_view trim_spaces(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\u00a0", "\u202f", "\u200b", "\u3000"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::u32string loose_spelling(std::string_view text) {
  std::u32string letters;
  for (std::size_t at = 0; at < text.size();) {
    const auto letter = plain_letter(next_code_point(text, at));
    const bool is_accent = letter >= 0x300 && letter <= 0x36f;
    if (!is_accent && letter > U' ' && letter != U'_' && letter != U'\u00a0') letters += letter;
  }
  if (letters.ends_with(U'.')) letters.pop_back();
  return letters;
}

}  // namespace xrun::trainer
