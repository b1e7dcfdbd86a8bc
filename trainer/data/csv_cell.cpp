#include "trainer/data/csv_cell.hpp"

#include <charconv>
#include <clocale>
#include <cmath>
#include <cwctype>
#include <initializer_list>

#include "base/text.hpp"

namespace xrun::trainer {
namespace {

char32_t plain_letter(char32_t code) {
  static const auto unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (code >= U'！' && code <= U'～') code -= U'！' - U'!';
  code = unicode != nullptr ? towlower_l(code, unicode) : std::towlower(code);
  constexpr std::u32string_view unaccented = U"aaaaaaæceeeeiiiiðnooooo÷øuuuuyþy";
  return code >= U'à' && code <= U'ÿ' ? unaccented[code - U'à'] : code;
}

using Words = std::initializer_list<std::string_view>;

bool take_front(std::string_view& text, Words words) {
  for (const auto word : words) {
    if (!text.starts_with(word)) continue;
    text = trim_spaces(text.substr(word.size()));
    return true;
  }
  return false;
}

bool take_back(std::string_view& text, Words words) {
  for (const auto word : words) {
    if (!text.ends_with(word)) continue;
    text = trim_spaces(text.substr(0, text.size() - word.size()));
    return true;
  }
  return false;
}

std::string_view take_digits(std::string_view& text) {
  const auto digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

std::optional<double> parse_plain(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool is_whole = error == std::errc() && end == text.data() + text.size();
  return is_whole && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

std::optional<double> parse_magnitude(std::string_view text, char decimal_mark) {
  std::string plain(take_digits(text));
  const bool may_have_groups = !plain.empty() && plain.size() <= 3 && plain[0] != '0';
  std::size_t last_group = 3;
  while (may_have_groups && take_front(text, {decimal_mark == '.' ? "," : ".", " ", "'", "\u2019",
                                              "\u00a0", "\u202f"})) {
    const auto group = take_digits(text);
    last_group = group.size();
    if (last_group != 3 && last_group != 2) return std::nullopt;  // India has groups of two
    plain += group;
  }
  if (last_group != 3) return std::nullopt;
  if (text.starts_with(decimal_mark)) {
    text.remove_prefix(1);
    plain.append(".").append(take_digits(text));
  }
  if (!text.empty() && text[0] != 'e' && text[0] != 'E') return std::nullopt;
  return parse_plain(plain.append(text));
}

}  // namespace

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

std::optional<double> parse_cell_number(std::string_view text, char decimal_mark) {
  if (decimal_mark == '.' || text.find('.') == std::string_view::npos) {
    if (const auto value = parse_plain(text)) return value;
  }
  const Words currencies = {"$", "\u20ac", "\u00a3", "\u00a5", "\u20b9"};
  const Words minus_signs = {"-", "\u2212", "\u2013"};
  take_front(text, {"'"});  // what makes a spreadsheet keep a cell as text
  bool has_currency = take_front(text, currencies) || take_back(text, currencies);
  const bool is_bracketed =
      text.starts_with('(') && take_back(text, {")"}) && take_front(text, {"("});
  const bool is_negative =
      is_bracketed || take_front(text, minus_signs) || take_back(text, minus_signs);
  if (!is_negative) take_front(text, {"+"});
  has_currency = has_currency || take_front(text, currencies) || take_back(text, currencies);
  const bool is_percent = !has_currency && take_back(text, {"%"});
  const auto magnitude = parse_magnitude(text, decimal_mark);
  if (!magnitude) return std::nullopt;
  return (is_negative ? -*magnitude : *magnitude) / (is_percent ? 100 : 1);
}

bool looks_like_number(std::string_view text) {
  return parse_cell_number(text, '.') || parse_cell_number(text, ',');
}

}  // namespace xrun::trainer
