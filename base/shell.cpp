#include "base/shell.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace xrun {

std::string shell_quote(std::string_view word) {
  const auto is_plain = [](char c) { return is_word_char(c) || is_one_of(c, "@%+=:,./-"); };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  return "'" + replace_all(word, "'", R"('\'')") + "'";
}

std::string shell_join(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) line += (line.empty() ? "" : " ") + shell_quote(word);
  return line;
}

}  // namespace xrun
