#include "config/yaml_source.hpp"

#include <fmt/format.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/node/impl.h>
#include <yaml-cpp/node/parse.h>

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <charconv>

#include "base/text.hpp"

namespace xrun::config {
namespace {

using boost::endian::order;

constexpr auto npos = std::string_view::npos;

// No mask is valid UTF-8, so neither the file nor an escape can produce one.
// yaml-cpp refuses `?` in a plain scalar inside brackets, as in `[x, ???]`.
constexpr char masked_question = '\xF9';
// yaml-cpp refuses the escape of a surrogate. JSON writes those in pairs, and to_yaml() writes one
// for a byte that is not UTF-8.
constexpr char masked_backslash = '\xFA';
// yaml-cpp measures the indent of `- &name text` from the anchor, unless a tab follows the dash.
// This byte is inserted after the name where a space became such a tab.
constexpr char tab_marker = '\x80';

bool is_blank(char c) { return is_space(c) || c == '\n'; }

// YAML defines a file's encoding by its first character, which is a byte-order mark or ASCII.
template <class Unit, order Order>
std::optional<std::string> read_as(std::string_view bytes) {
  const auto unit = [&](std::size_t index) {
    const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
    return boost::endian::endian_load<Unit, sizeof(Unit), Order>(data + index * sizeof(Unit));
  };
  if (bytes.size() < sizeof(Unit) || (unit(0) > 0xFF && unit(0) != 0xFEFF)) return std::nullopt;
  std::basic_string<Unit> units;
  while (units.size() < bytes.size() / sizeof(Unit)) units += unit(units.size());
  try {
    if (bytes.size() % sizeof(Unit) == 0)
      return boost::locale::conv::utf_to_utf<char>(units, boost::locale::conv::stop);
  } catch (const boost::locale::conv::conversion_error&) {  // NOLINT(bugprone-empty-catch)
  }
  return "\xFF";  // YamlSource refuses this byte
}

// The code of a surrogate if `text` starts with its escape, less the backslash, and otherwise 0.
char32_t escaped_surrogate(std::string_view text) {
  unsigned code = 0;
  if (text.size() >= 5 && text[0] == 'u') std::from_chars(&text[1], &text[1] + 4, code, 16);
  return is_surrogate(code) ? code : 0;
}

std::string with_masks(std::string text) {
  for (std::size_t at = 0; (at = text.find_first_of("*?\\", at)) != npos; ++at) {
    if (text[at] == '*') {
      text[at] = YamlSource::masked_star;
    } else if (text[at] == '?') {
      const bool starts_word = at == 0 || is_blank(text[at - 1]) || is_one_of(text[at - 1], "[{,");
      if (!starts_word || (at + 1 < text.size() && !is_blank(text[at + 1])))
        text[at] = masked_question;
    } else if (text[at + 1] == '\\') {
      ++at;
    } else if (escaped_surrogate(std::string_view(text).substr(at + 1)) != 0) {
      text[at] = masked_backslash;
    }
  }
  return text;
}

std::string with_tabs_before_anchors(std::string_view text) {
  std::string result;
  for (auto dash = text.find("- &"); dash != npos; dash = text.find("- &")) {
    result.append(text.substr(0, dash));
    const std::string_view line = text.substr(dash, text.find('\n', dash) - dash);
    text.remove_prefix(dash + line.size());
    const auto name_end = std::find_if_not(line.begin() + 3, line.end(), is_anchor_char);
    const std::string_view name(line.begin() + 3, name_end);
    const std::string_view rest(name_end, line.end());
    const bool may_be_key = contains(rest, ": ") || contains(rest, ":\t") || rest.ends_with(':');
    if (name.empty() || !rest.starts_with(' ') || may_be_key) {
      result.append(line);
    } else {
      result.append("-\t&").append(name).append(1, tab_marker).append(rest);
    }
  }
  return result.append(text);
}

// Counts the line breaks in the blanks that follow the first `letters` other characters.
std::size_t breaks_after(std::string_view text, std::size_t letters) {
  for (; letters > 0; text.remove_prefix(1)) letters -= is_blank(text.front()) ? 0 : 1;
  return std::count(text.begin(), std::ranges::find_if_not(text, is_blank), '\n');
}

std::string without_masks(std::string_view value, bool has_escapes) {
  std::string text;
  for (std::size_t at = 0; at < value.size();) {
    const char byte = value[at];
    char32_t code = next_code_point(value, at);
    if (!is_surrogate(code)) {
      append_utf8(text, code);
    } else if (byte == YamlSource::masked_star || byte == masked_question) {
      text += byte == masked_question ? '?' : '*';
    } else if (byte == tab_marker) {
      if (const auto tab = text.rfind("-\t&"); tab != npos) text[tab + 1] = ' ';
    } else if (byte != masked_backslash) {
      append_utf8(text, code & 0xFF);  // yaml-cpp gives the escapes \_ and \N as Latin-1
    } else if (!has_escapes) {
      text += '\\';
    } else {
      code = escaped_surrogate(value.substr(at));
      at += 5;
      if (code < 0xDC00 && value.substr(at).starts_with(masked_backslash)) {
        code = 0x10000 + ((code & 0x3FF) << 10) + (escaped_surrogate(value.substr(at + 1)) & 0x3FF);
        at += 6;
      }
      append_utf8(text, code);
    }
  }
  return text;
}

// yaml-cpp reports where the text ran out, but the user needs the quote that opened it.
std::size_t unclosed_quote(const YamlSource& source, const YamlFault& fault) {
  for (std::size_t at = fault.last_node; at < fault.position; ++at) {
    const bool starts_word = at == 0 || is_one_of(source.at(at - 1), " \t\n[{,:");
    if (starts_word && source.at(at) == '#')
      at = std::min(source.text().find('\n', at), fault.position);
    if (!starts_word || !is_one_of(source.at(at), "'\"")) continue;
    const std::size_t end = source.closing_quote(at);
    if (end >= fault.position) return at;
    at = end;
  }
  return source.text().find_last_of("'\"", fault.position);
}

// yaml-cpp joins such a line to the key below it, and then stops at that key's colon.
void refuse_line_above_without_colon(const YamlSource& source, std::size_t colon) {
  const std::string_view key = source.line_before(colon);
  const std::size_t end = source.text().substr(0, colon - key.size()).find_last_not_of(" \n") + 1;
  const std::string_view above = source.line_before(end);
  const std::size_t indent = above.find_first_not_of(' ');
  if (above.empty() || indent != key.find_first_not_of(' ') || contains(key, ": ")) return;
  if (contains(above, ": ") || above.ends_with(':') || is_one_of(above[indent], "#-")) return;
  source.fail(end - above.size() + indent, missing_colon);
}

}  // namespace

// yaml-cpp's own decoder cannot serve: it hides the comment that names a package, counts no line
// that ends in CR, and replaces damaged characters without a word.
std::string yaml_text(std::string_view bytes) {
  auto wide = read_as<char32_t, order::big>(bytes);
  if (!wide) wide = read_as<char32_t, order::little>(bytes);
  if (!wide) wide = read_as<char16_t, order::big>(bytes);
  if (!wide) wide = read_as<char16_t, order::little>(bytes);
  std::string_view rest = wide ? *wide : bytes;
  while (rest.starts_with(byte_order_mark)) rest.remove_prefix(byte_order_mark.size());
  return replace_all(replace_all(rest, "\r\n", "\n"), "\r", "\n");
}

bool is_anchor_char(char c) { return is_word_char(c) || is_one_of(c, "-./") || !is_ascii(c); }

bool is_printable(char32_t code) {
  if (code < 0xA0)
    return code == '\t' || code == '\n' || code == 0x85 || (code >= ' ' && code <= '~');
  return !is_surrogate(code) && code != 0xFFFE && code != 0xFFFF;
}

YamlSource::YamlSource(std::string_view bytes, std::string_view name)
    : name_(std::make_shared<const std::string>(name)) {
  std::string text = yaml_text(bytes);
  for (std::size_t next = 0; next < text.size();) {
    const std::string_view before(text.data(), next);
    const char32_t code = next_code_point(text, next);
    if (is_printable(code)) continue;
    const auto column = count_code_points(before.substr(before.rfind('\n') + 1));
    const Origin there{name_, static_cast<int>(std::ranges::count(before, '\n') + 1),
                       static_cast<int>(column + 1)};
    if (is_surrogate(code)) there.fail("this is not UTF-8 or UTF-16 text. Save the file as UTF-8.");
    there.fail(fmt::format("the control character U+{:04X} is not allowed in YAML. Remove it.",
                           static_cast<unsigned>(code)));
  }
  // yaml-cpp folds a blank last line into the block above it, so a comment takes its place.
  const std::size_t last_line = text.rfind('\n') + 1;
  if (trim(std::string_view(text).substr(last_line)).empty()) text.replace(last_line, npos, "#");
  text_ = with_tabs_before_anchors(with_masks(std::move(text)));
  for (std::size_t position = 0; position < text_.size(); ++position) {
    if (text_[position] == '\n') line_starts_.push_back(position + 1);
    if (is_utf8_tail(text_[position])) utf8_tails_.push_back(position);
  }
}

Origin YamlSource::place(std::size_t position) const {
  const auto next_line = std::ranges::upper_bound(line_starts_, position);
  const auto tails = std::ranges::lower_bound(utf8_tails_, position) -
                     std::ranges::lower_bound(utf8_tails_, next_line[-1]);
  return {name_, static_cast<int>(next_line - line_starts_.begin()),
          static_cast<int>(position - next_line[-1]) - static_cast<int>(tails) + 1};
}

std::string_view YamlSource::line_before(std::size_t position) const {
  return text().substr(0, position).substr(std::ranges::upper_bound(line_starts_, position)[-1]);
}

std::size_t YamlSource::content_start(std::size_t node) const {
  while (is_one_of(at(node), "&!#")) {
    const char* ends = at(node) == '#' ? "\n" : at(node + 1) == '<' ? " \t\n" : " \t\n,";
    node = text_.find_first_not_of(" \t\n", text_.find_first_of(ends, node));
  }
  return std::min(node, text_.size());
}

std::size_t YamlSource::closing_quote(std::size_t opening) const {
  const char quote = at(opening);
  for (std::size_t position = opening + 1; position < text_.size(); ++position) {
    if (text().substr(position).starts_with(quote == '"' ? "\\" : "''")) {
      ++position;
    } else if (at(position) == quote) {
      return position;
    }
  }
  return npos;
}

std::string YamlSource::scalar(std::string value, std::size_t start) const {
  const char style = at(start);
  if (is_one_of(style, "'\"")) {
    const std::size_t end = closing_quote(start);
    if (end == npos) fail_unclosed_quote(start);
    // yaml-cpp drops blank lines before a closing quote, unless a character follows them.
    if (const auto open = text().substr(start, end - start); trim(open).ends_with('\n')) {
      value = YAML::Load(fmt::format("{}.{}", open, style)).Scalar();
      value.pop_back();
    }
  } else if (style == '>' && value.ends_with('\n') && contains(text().substr(start, 3), "+")) {
    // yaml-cpp drops one of the blank lines that `>+` keeps.
    const std::size_t letters = value.size() - std::ranges::count_if(value, is_blank);
    const std::size_t written = breaks_after(text().substr(text_.find('\n', start) + 1), letters);
    if (breaks_after(value, letters) < written) value += '\n';
  }
  return std::ranges::all_of(value, is_ascii) ? value : without_masks(value, style == '"');
}

void YamlSource::fail_unclosed_quote(std::size_t opening) const {
  fail(opening, fmt::format("this quote is never closed. Add a {}.", at(opening)));
}

void YamlSource::fail(std::size_t position, std::string_view message) const {
  // Text copied from a web page has these, and the fault shows on their line or the next.
  const auto found = text().substr(0, text_.find('\n', position)).rfind("\u00a0");
  const Origin there = place(position);
  if (found == npos || place(found).line < there.line - 1) there.fail(message);
  there.fail(fmt::format("{} Line {} has a no-break space, which is no space to YAML.", message,
                         place(found).line));
}

void explain_fault(const YamlSource& source, const YamlFault& fault) {
  namespace msg = YAML::ErrorMsg;
  const auto is = [&](auto... starts) { return (fault.message.starts_with(starts) || ...); };
  const std::size_t at = fault.position;
  const char found = source.at(at);
  const std::string_view before = source.line_before(at);

  if (is(msg::EOF_IN_SCALAR, msg::DOC_IN_SCALAR)) {
    source.fail_unclosed_quote(unclosed_quote(source, fault));
  }
  constexpr std::string_view backslashes = "For a backslash, write \\\\ or use single quotes.";
  if (is(msg::INVALID_ESCAPE)) {
    source.fail(at - 1, fmt::format("this is no escape of YAML's. {}", backslashes));
  }
  if (is(msg::INVALID_HEX, msg::INVALID_UNICODE)) {
    std::size_t letter = at - 1;
    while (letter > 1 && (source.at(letter - 1) != '\\' || !is_one_of(source.at(letter), "xuU")))
      --letter;
    source.fail(letter,
                fmt::format("this escape needs a character's code in hex digits. {}", backslashes));
  }
  if (is(msg::CHAR_IN_BLOCK, msg::ZERO_INDENT_IN_BLOCK)) {
    source.fail(
        at, "text after '|' or '>' starts on the next line. If this is text, put it in quotes.");
  }
  if (is(msg::ANCHOR_NOT_FOUND, msg::CHAR_IN_ANCHOR)) source.fail(at, bad_anchor_name);
  if (is(msg::END_OF_SEQ_FLOW, msg::END_OF_MAP_FLOW) || (is(msg::FLOW_END) && fault.bracket < at)) {
    if (found == '\0') source.fail(fault.bracket, "this bracket is never closed.");
    if (found == '{')
      source.fail(at, "inside brackets, an interpolation needs quotes, as in ['${key}'].");
    source.fail(at, fmt::format("expected ',' or '{}' for the bracket on line {}.",
                                source.at(fault.bracket) == '{' ? '}' : ']',
                                source.place(fault.bracket).line));
  }
  const std::string_view line = source.text().substr(at - before.size());
  if (const auto indent = line.substr(0, line.find_first_not_of(" \t")); contains(indent, "\t")) {
    source.fail(at - before.size() + indent.size(),
                "this line is indented with a tab. Use spaces.");
  }
  if (is(msg::MAP_VALUE)) {
    refuse_line_above_without_colon(source, at);
    source.fail(at,
                "unexpected ':'. Check the indentation, or put the value in quotes if it is text.");
  }
  if (is(msg::UNKNOWN_TOKEN, msg::BLOCK_ENTRY, msg::MAP_KEY, msg::FLOW_END) || found == ',') {
    source.fail(at,
                fmt::format("a value cannot start with '{}' here. If it is text, put it in quotes.",
                            found));
  }
  if (!is(msg::END_OF_MAP, msg::END_OF_SEQ)) {
    source.fail(at, fmt::format("{}. If this is text, put it in quotes.", fault.message));
  }
  if (!trim(before).empty()) {
    source.fail(at, "unexpected text after a value. If all of it is one string, put it in quotes.");
  }
  if (before.empty() && is(msg::END_OF_MAP)) source.fail(at, missing_colon);
  source.fail(at, "this line does not line up with those above. Check its indentation.");
}

}  // namespace xrun::config
