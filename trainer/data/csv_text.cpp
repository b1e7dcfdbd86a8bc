#include "trainer/data/csv_text.hpp"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <clocale>
#include <cstdint>
#include <cwctype>

#include "base/text.hpp"
#include "xrun/error.hpp"

namespace xrun::trainer {
namespace {

// The encoding that a byte-order mark names, or null if there is no mark.
const char* marked_encoding(std::string_view bytes) {
  using namespace std::string_view_literals;
  if (bytes.starts_with("\xff\xfe\0\0"sv)) return "UTF-32LE";
  if (bytes.starts_with("\0\0\xfe\xff"sv)) return "UTF-32BE";
  if (bytes.starts_with("\xff\xfe")) return "UTF-16LE";
  if (bytes.starts_with("\xfe\xff")) return "UTF-16BE";
  return bytes.starts_with(byte_order_mark) ? "UTF-8" : nullptr;
}

// Lines end in LF, CR LF or CR.
std::ptrdiff_t line_after(std::string_view text) {
  return 1 + std::max(std::ranges::count(text, '\n'), std::ranges::count(text, '\r'));
}

char32_t plain_letter(char32_t code) {
  static const auto unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (code >= U'！' && code <= U'～') code -= U'！' - U'!';
  code = unicode != nullptr ? towlower_l(code, unicode) : std::towlower(code);
  constexpr std::u32string_view unaccented = U"aaaaaaæceeeeiiiiðnooooo÷øuuuuyþy";
  return code >= U'à' && code <= U'ÿ' ? unaccented[code - U'à'] : code;
}

}  // namespace

std::string decode_csv(std::string bytes, std::string encoding, std::string_view name) {
  const char* marked = marked_encoding(bytes);
  if (marked != nullptr) encoding = marked;
  auto* converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    throw UsageError(fmt::format(
        "data.encoding is \"{}\", but must be an encoding that iconv knows, such as UTF-8, "
        "windows-1252, latin1 or UTF-16LE",
        encoding));
  }
  std::string text((encoding == "UTF-8" ? 1 : 4) * bytes.size(), '\0');
  auto* from = bytes.data();
  auto* to = text.data();
  auto unread = bytes.size();
  auto room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv(converter, nullptr, nullptr, &to, &room);  // some encodings hold back the last letter
  iconv_close(converter);
  text.resize(text.size() - room);

  if (const auto zero = text.find('\0'); zero != std::string::npos) {
    throw Error(
        fmt::format("{} is not a text file in {}: line {} has a zero byte; save it as CSV, or set "
                    "data.encoding, for example to UTF-16LE",
                    name, encoding, line_after({text.data(), zero})));
  }
  if (unread > 0) {
    throw Error(fmt::format(
        "{}:{}: this line is not {}; {}", name, line_after(text), encoding,
        marked != nullptr
            ? "correct it, since the file's byte-order mark overrides data.encoding"
            : "correct it, or set data.encoding to the file's encoding, such as windows-1252"));
  }
  while (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  return text;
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
