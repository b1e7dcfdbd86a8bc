#include "runner/programs/python_source.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "base/text.hpp"

namespace xrun::runner {
namespace {

struct PythonToken {
  std::string_view text;  // a string keeps its quotes; its prefix is a word of its own
  int line = 0;
};

using PythonTokens = std::span<const PythonToken>;

std::string_view quote_of(std::string_view text) {
  if (text.starts_with(R"(""")") || text.starts_with("'''")) return text.substr(0, 3);
  return text.substr(0, is_one_of(text.front(), "\"'") ? 1 : 0);
}

std::size_t token_length(std::string_view source) {
  if (source.front() == '#') return source.find('\n');
  if (is_word_char(source.front()))
    return std::ranges::find_if_not(source, is_word_char) - source.begin();
  const std::string_view quote = quote_of(source);
  std::size_t end = quote.size();
  for (; end < source.size() && !source.substr(end).starts_with(quote); ++end) {
    if (source[end] == '\n' && quote.size() == 1) return end;
    if (source[end] == '\\') ++end;
  }
  return std::max<std::size_t>(1, end + quote.size());
}

std::vector<PythonToken> tokenize(std::string_view source) {
  std::vector<PythonToken> tokens;
  for (int line = 1; !source.empty();) {
    const std::string_view text = source.substr(0, token_length(source));
    if (!is_one_of(text.front(), "# \t\r\n\f\\")) tokens.push_back({text, line});
    line += static_cast<int>(std::ranges::count(text, '\n'));
    source.remove_prefix(text.size());
  }
  return tokens;
}

bool begins(PythonTokens tokens, std::initializer_list<std::string_view> words) {
  return tokens.size() >= words.size() &&
         std::ranges::equal(tokens.first(words.size()), words, {}, &PythonToken::text);
}

Decorator::Argument argument_of(PythonTokens tokens) {
  if (tokens.size() == 2 && begins(tokens, {"r"})) tokens = tokens.subspan(1);
  if (tokens.size() != 1) return {ArgumentKind::computed};
  const std::string_view text = tokens.front().text;
  if (text == "None") return {ArgumentKind::none};
  const std::size_t quote = quote_of(text).size();
  if (quote == 0 || contains(text, "\\")) return {ArgumentKind::computed};
  return {ArgumentKind::literal, std::string(text.substr(quote, text.size() - 2 * quote))};
}

// `tokens` start after the call's opening parenthesis.
std::vector<PythonTokens> split_arguments(PythonTokens tokens) {
  std::vector<PythonTokens> arguments;
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t i = 0; i < tokens.size() && depth >= 0; ++i) {
    const char c = tokens[i].text.front();
    depth += is_one_of(c, "([{") ? 1 : is_one_of(c, ")]}") ? -1 : 0;
    if (depth > 0 || (depth == 0 && c != ',')) continue;
    if (i > start) arguments.push_back(tokens.subspan(start, i - start));
    start = i + 1;
  }
  return arguments;
}

Decorator read_call(PythonTokens tokens, int line) {
  Decorator decorator{line};
  const auto parameters = std::to_array<std::pair<std::string_view, Decorator::Argument*>>(
      {{"config_path", &decorator.config_path},
       {"config_name", &decorator.config_name},
       {"version_base", &decorator.version_base}});
  std::size_t position = 0;
  for (const PythonTokens argument : split_arguments(tokens)) {
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      const auto [name, target] = parameters[i];
      if (argument.front().text == "*") {
        if (*target == Decorator::Argument()) target->kind = ArgumentKind::computed;
      } else if (argument.size() > 1 && argument[1].text == "=") {
        if (argument.front().text == name) *target = argument_of(argument.subspan(2));
      } else if (i == position) {
        *target = argument_of(argument);
      }
    }
    ++position;
  }
  return decorator;
}

}  // namespace

std::vector<Decorator> find_decorators(std::string_view source) {
  const std::vector<PythonToken> tokens = tokenize(source);
  std::vector<Decorator> found;
  std::string_view module = "hydra";
  std::string_view function;  // its name after `from hydra import main`
  for (PythonTokens rest = tokens; rest.size() > 3; rest = rest.subspan(1)) {
    const int line = rest.front().line;
    if (begins(rest, {"import", "hydra", "as"})) module = rest[3].text;
    if (begins(rest, {"from", "hydra", "import"})) {
      for (PythonTokens names = rest; !names.empty() && names.front().line == line;
           names = names.subspan(1)) {
        if (begins(names, {"main"})) function = "main";
        if (begins(names, {"main", "as"}) && names.size() > 2) function = names[2].text;
      }
    }
    if (begins(rest, {module, ".", "main", "("})) found.push_back(read_call(rest.subspan(4), line));
    if (begins(rest, {"@", function, "("})) found.push_back(read_call(rest.subspan(3), line));
  }
  return found;
}

}  // namespace xrun::runner
