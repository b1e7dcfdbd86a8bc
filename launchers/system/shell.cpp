#include "launchers/system/shell.hpp"

#include <algorithm>

#include "config/text.hpp"

namespace xrun::launchers {

std::string shell_quote(std::string_view word) {
  const auto is_plain = [](char c) {
    return config::is_word_char(c) || config::is_one_of(c, "@%+=:,./-");
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  return "'" + config::replace_all(word, "'", R"('\'')") + "'";
}

std::string shell_join(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) line += (line.empty() ? "" : " ") + shell_quote(word);
  return line;
}

}  // namespace xrun::launchers
