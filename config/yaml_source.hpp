#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "xrun/config/value.hpp"

// Prepares a file's text for yaml-cpp, and explains the faults that it finds there.
namespace xrun::config {

// Returns a file's bytes as UTF-8 with no byte-order mark, and with LF between lines.
std::string yaml_text(std::string_view bytes);

// Whether YAML text may hold this character without an escape.
bool is_printable(char32_t code);
bool is_anchor_char(char c);

// The text that yaml-cpp parses. Characters that yaml-cpp would read differently from PyYAML are
// masked in it, and scalar() restores them. A position is a byte offset in text().
class YamlSource {
 public:
  // Stands for `*`, so that an alias arrives as a plain scalar. yaml-cpp would take the colon of
  // `*key: value` for a part of the name.
  static constexpr char masked_star = '\xF8';

  // Throws a UsageError unless all characters are printable.
  YamlSource(std::string_view bytes, std::string_view name);

  std::string_view text() const { return text_; }
  // Returns '\0' past the end.
  char at(std::size_t position) const { return position < text_.size() ? text_[position] : '\0'; }
  Origin place(std::size_t position) const;
  // The part of a line that lies before a position.
  std::string_view line_before(std::size_t position) const;
  // Where a node's content starts, after its anchor and tag.
  std::size_t content_start(std::size_t node) const;
  // Returns npos if the quote is never closed.
  std::size_t closing_quote(std::size_t opening) const;

  // Corrects the value that yaml-cpp reported for the scalar whose content starts at `start`.
  std::string scalar(std::string value, std::size_t start) const;

  // Throws a UsageError for a syntax error at a position.
  [[noreturn]] void fail(std::size_t position, std::string_view message) const;
  [[noreturn]] void fail_unclosed_quote(std::size_t opening) const;

 private:
  std::string text_;
  std::shared_ptr<const std::string> name_;
  std::vector<std::size_t> line_starts_{0};
  std::vector<std::size_t> utf8_tails_;  // these bytes take no column
};

// What yaml-cpp refused, and how far it had come.
struct YamlFault {
  std::string_view message;  // yaml-cpp's own
  std::size_t position;
  std::size_t last_node;  // the start of the last node that it reported
  std::size_t bracket;    // the innermost bracket that is open
};

// Throws a UsageError that names the fault's cause and a remedy.
[[noreturn]] void explain_fault(const YamlSource& source, const YamlFault& fault);

inline constexpr std::string_view missing_colon =
    "expected 'key: value'. Check the indentation, and the space after the colon.";
inline constexpr std::string_view bad_anchor_name =
    "'&' and '*' must be followed by an anchor's name. If this is text, put it in quotes.";

}  // namespace xrun::config
