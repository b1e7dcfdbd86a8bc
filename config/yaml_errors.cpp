#include "config/yaml_errors.hpp"

#include <fmt/format.h>
#include <yaml-cpp/exceptions.h>

#include <algorithm>

#include "base/text.hpp"

namespace xrun::config {
namespace {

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
