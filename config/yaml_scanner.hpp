#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "xrun/config/value.hpp"

namespace xrun::config {

// A position in YAML text that reads the parts between the structure: blanks, names and scalars.
// Copy it to look ahead. The text comes from decode_text(), and must outlive it.
class YamlScanner {
 public:
  YamlScanner(std::string_view text, std::string_view name);

  // '\0' past the end.
  char peek(std::size_t ahead = 0) const {
    return position_ + ahead < text_.size() ? text_[position_ + ahead] : '\0';
  }
  void advance(std::size_t count = 1);
  bool take(char c);
  int line() const { return line_; }
  int column() const { return column_; }  // from 0
  Origin place() const { return {name_, line_, column_ + 1}; }
  [[noreturn]] void fail(std::string_view message) const;

  bool is_blank(std::size_t ahead) const;
  // `-`, `?` or `:` as structure, not as the start of a word.
  bool at_indicator(char c) const { return peek() == c && is_blank(1); }
  bool at_marker(std::string_view marker) const;
  bool at_document_end() const;
  bool at_line_start() const;
  bool at_plain(bool in_flow) const;

  void skip_spaces();
  void skip_line();
  // Spaces, comments and line breaks.
  void skip_blanks(bool in_flow = false);

  std::string anchor_name();
  std::string tag();
  std::string plain_line(bool in_flow);
  // Goes on over the lines that are indented further than `parent_indent`.
  std::string plain(bool in_flow, int parent_indent);
  std::string quoted();
  std::string block_scalar(int parent_indent);

 private:
  void refuse_unprintable() const;
  std::string fold_blanks();
  void append_escape(std::string& text);
  char32_t hex_code(std::size_t digits);

  std::string_view text_;
  std::shared_ptr<const std::string> name_;
  std::size_t position_ = 0;
  int line_ = 1;
  int column_ = 0;
};

// Whether YAML text may hold this character as it is.
bool is_printable(char32_t code);

}  // namespace xrun::config
