#include "config/yaml_scanner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.hpp"
#include "config/scalars.hpp"

namespace xrun::config {
namespace {

constexpr std::string_view flow_indicators = ",[]{}";

}  // namespace

bool is_printable(char32_t code) {
  if (code < 0xA0)
    return code == '\t' || code == '\n' || code == 0x85 || (code >= ' ' && code <= '~');
  return !is_surrogate(code) && code != 0xFFFE && code != 0xFFFF;
}

YamlScanner::YamlScanner(std::string_view text, std::string_view name)
    : text_(text), name_(std::make_shared<const std::string>(name)) {
  refuse_unprintable();
}

void YamlScanner::fail(std::string_view message) const {
  // Text copied from a web page has these, and the fault shows on their line or the next.
  const auto found = text_.substr(0, text_.find('\n', position_)).rfind("\xC2\xA0");
  const auto line = std::ranges::count(text_.substr(0, found), '\n') + 1;
  if (found == std::string_view::npos || line < line_ - 1) place().fail(message);
  place().fail(
      fmt::format("{} Line {} has a no-break space, which is no space to YAML.", message, line));
}

void YamlScanner::refuse_unprintable() const {
  for (std::size_t next = 0; next < text_.size();) {
    const std::size_t start = next;
    const char32_t code = next_code_point(text_, next);
    if (is_printable(code)) continue;
    YamlScanner there = *this;
    there.advance(start);
    if (is_surrogate(code)) there.fail("this is not UTF-8 or UTF-16 text. Save the file as UTF-8.");
    there.fail(fmt::format("the control character U+{:04X} is not allowed in YAML. Remove it.",
                           static_cast<unsigned>(code)));
  }
}

void YamlScanner::advance(std::size_t count) {
  for (; count > 0 && position_ < text_.size(); --count) {
    const char c = text_[position_++];
    if (c == '\n') {
      ++line_;
      column_ = 0;
    } else if (!is_utf8_tail(c)) {
      ++column_;
    }
  }
}

bool YamlScanner::take(char c) {
  if (peek() != c) return false;
  advance();
  return true;
}

bool YamlScanner::is_blank(std::size_t ahead) const {
  const char c = peek(ahead);
  return is_space(c) || c == '\n' || c == '\0';
}

bool YamlScanner::at_marker(std::string_view marker) const {
  return column_ == 0 && text_.substr(position_).starts_with(marker) && is_blank(marker.size());
}

bool YamlScanner::at_document_end() const {
  return peek() == '\0' || at_marker("---") || at_marker("...");
}

bool YamlScanner::at_line_start() const {
  std::size_t at = position_;
  while (at > 0 && is_space(text_[at - 1])) --at;
  return at == 0 || text_[at - 1] == '\n';
}

bool YamlScanner::at_plain(bool in_flow) const {
  if (is_blank(0)) return false;
  if (!is_one_of(peek(), "-?:")) return !is_one_of(peek(), ",[]{}#&*!|>'\"%@`");
  const bool ends_key = in_flow && peek() == ':' && is_one_of(peek(1), flow_indicators);
  return !is_blank(1) && !ends_key;
}

void YamlScanner::skip_spaces() {
  while (is_space(peek())) advance();
}

void YamlScanner::skip_line() {
  while (peek() != '\n' && peek() != '\0') advance();
}

void YamlScanner::skip_blanks(bool in_flow) {
  do {
    const bool indentation = column_ == 0 && !in_flow;
    while (take(' ')) {
    }
    const bool tabbed = indentation && peek() == '\t';
    skip_spaces();
    if (peek() == '#') skip_line();
    if (tabbed && !is_blank(0)) fail("this line is indented with a tab. Use spaces.");
  } while (take('\n'));
}

std::string YamlScanner::anchor_name() {
  advance();
  std::string name;
  for (; is_word_char(peek()) || is_one_of(peek(), "-./") || !is_ascii(peek()); advance()) {
    name += peek();
  }
  if (name.empty() || !(is_blank(0) || is_one_of(peek(), ":,]}"))) {
    fail("'&' and '*' must be followed by an anchor's name. If this is text, put it in quotes.");
  }
  return name;
}

std::string YamlScanner::tag() {
  std::string name;
  for (; !is_blank(0); advance()) name += peek();
  constexpr std::string_view verbatim = "!<tag:yaml.org,2002:";
  if (!name.starts_with(verbatim) || !name.ends_with('>')) return name;
  return "!!" + name.substr(verbatim.size(), name.size() - verbatim.size() - 1);
}

std::string YamlScanner::plain_line(bool in_flow) {
  std::size_t length = 0;
  for (std::size_t ahead = 0;; ++ahead) {
    const char c = peek(ahead);
    if (is_space(c)) continue;
    if (c == '\n' || c == '\0' || (c == '#' && (ahead == 0 || ahead > length))) break;
    if (in_flow && is_one_of(c, flow_indicators)) break;
    if (c == ':' &&
        (is_blank(ahead + 1) || (in_flow && is_one_of(peek(ahead + 1), flow_indicators)))) {
      break;
    }
    length = ahead + 1;
  }
  const std::string_view text = text_.substr(position_, length);
  advance(length);
  return std::string(text);
}

// Spaces within a line stay. One line break becomes a space, and of more, the first is dropped.
std::string YamlScanner::fold_blanks() {
  std::string spaces;
  for (; is_space(peek()); advance()) spaces += peek();
  std::size_t breaks = 0;
  for (; take('\n'); ++breaks) skip_spaces();
  if (breaks == 0) return spaces;
  return breaks == 1 ? " " : std::string(breaks - 1, '\n');
}

std::string YamlScanner::plain(bool in_flow, int parent_indent) {
  std::string text = plain_line(in_flow);
  for (;;) {
    YamlScanner next = *this;
    const std::string fold = next.fold_blanks();
    if (next.line_ == line_ || next.at_document_end()) return text;
    const std::size_t line_start = next.position_ - static_cast<std::size_t>(next.column_);
    const auto indent = text_.find_first_not_of(' ', line_start) - line_start;
    if (!in_flow && std::cmp_less_equal(indent, parent_indent)) return text;
    const std::string more = next.plain_line(in_flow);
    if (more.empty()) return text;
    text += fold + more;
    *this = next;
  }
}

char32_t YamlScanner::hex_code(std::size_t digits) {
  const std::string_view hex = text_.substr(position_, digits);
  const auto code = integer_in_base(hex, 16);
  if (hex.size() < digits || contains(hex, "_") || !code || code->as_int() > 0x10FFFF) {
    fail(
        fmt::format("this escape needs a character's code in {} hex digits. For a backslash, "
                    "write \\\\ or use single quotes.",
                    digits));
  }
  advance(digits);
  return static_cast<char32_t>(code->as_int());
}

void YamlScanner::append_escape(std::string& text) {
  constexpr std::string_view names = "0abt\tnvfre \"/\\N_LP";
  constexpr auto codes = std::to_array<char32_t>(
      {0, 7, 8, 9, 9, 10, 11, 12, 13, 27, ' ', '"', '/', '\\', 0x85, 0xA0, 0x2028, 0x2029});
  const char name = peek();
  if (take('\n')) {
    for (skip_spaces(); take('\n'); skip_spaces()) text += '\n';
  } else if (is_one_of(name, names)) {
    advance();
    append_utf8(text, codes.at(names.find(name)));
  } else if (is_one_of(name, "xuU")) {
    advance();
    char32_t code = hex_code(name == 'x' ? 2 : name == 'u' ? 4 : 8);
    if (code >> 10 == 0x36 && peek() == '\\' && peek(1) == 'u') {  // a pair, as JSON writes it
      advance(2);
      code = 0x10000 + ((code & 0x3FF) << 10) + (hex_code(4) & 0x3FF);
    }
    append_utf8(text, code);
  } else {
    fail("this is no escape of YAML's. For a backslash, write \\\\ or use single quotes.");
  }
}

std::string YamlScanner::quoted() {
  const Origin start = place();
  const char quote = peek();
  advance();
  std::string text;
  for (;;) {
    if (at_document_end()) start.fail(fmt::format("this quote is never closed. Add a {}.", quote));
    if (is_blank(0)) {
      text += fold_blanks();
    } else if (take(quote)) {
      if (quote == '"' || !take(quote)) return text;
      text += quote;
    } else if (quote == '"' && take('\\')) {
      append_escape(text);
    } else {
      text += peek();
      advance();
    }
  }
}

std::string YamlScanner::block_scalar(int parent_indent) {
  const bool folded = peek() == '>';
  advance();
  const int least = std::max(parent_indent + 1, 1);
  char chomping = ' ';
  int indent = 0;  // 0 until the first line with text sets it
  for (; !is_blank(0); advance()) {
    if (chomping == ' ' && is_one_of(peek(), "+-")) {
      chomping = peek();
    } else if (indent == 0 && is_one_of(peek(), "123456789")) {
      indent = least + (peek() - '1');
    } else {
      break;
    }
  }
  skip_spaces();
  if (peek() == '#') skip_line();
  if (!take('\n') && peek() != '\0') {
    fail("text after '|' or '>' starts on the next line. If this is text, put it in quotes.");
  }

  std::string text;
  std::size_t breaks = 0;
  bool foldable = false;
  for (;;) {
    const YamlScanner line_start = *this;
    while ((indent == 0 || column_ < indent) && take(' ')) {
    }
    if (take('\n')) {
      ++breaks;
      continue;
    }
    if (indent == 0) indent = std::max(least, column_);
    if (column_ < indent || peek() == '\0') {
      *this = line_start;
      break;
    }
    const bool joins = foldable && !is_space(peek());
    text += joins && breaks == 1 ? " " : std::string(breaks - (joins ? 1 : 0), '\n');
    foldable = folded && !is_space(peek());
    const std::size_t start = position_;
    skip_line();
    text += text_.substr(start, position_ - start);
    breaks = take('\n') ? 1 : 0;
  }
  if (chomping == '+') return text.append(breaks, '\n');
  return chomping == ' ' && breaks > 0 && !text.empty() ? text + '\n' : text;
}

}  // namespace xrun::config
