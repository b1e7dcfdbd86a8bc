#include "node/shell_script.hpp"

#include <algorithm>

#include <fmt/format.h>
#include "base/text.hpp"

namespace xrun::node {
namespace {

class Lexer {
 public:
  explicit Lexer(const std::string& script) : text_(script) {}

  std::vector<ShellWord> words() && {
    while (at_ < text_.size()) read_commands(0);
    return std::move(words_);
  }

 private:
  using Use = ShellWord::Use;
  enum class Text { commands, array, patterns, test };
  static constexpr int deepest = 50;

  // Reads up to a closing parenthesis that it has not opened.
  void read_commands(int depth) {
    Use next = Use::command;
    bool is_wrapped = false;
    Text text = Text::commands;
    for (int open = 0; at_ < text_.size() && open >= 0;) {
      const char c = text_[at_];
      if (c == '#') {
        skip_to("\n");
      } else if (is_space(c) || text_.compare(at_, 2, "\\\n") == 0) {
        at_ += is_space(c) ? 1 : 2;
      } else if (is_one_of(c, "<>")) {
        read_redirection(depth);
      } else if (is_one_of(c, "\n;&|()")) {
        if (c == '(' && at_ > 0 && text_[at_ - 1] == '=') text = Text::array;
        if (text == Text::commands) open += static_cast<int>(c == '(') - static_cast<int>(c == ')');
        if (c == ')' && text != Text::test) text = Text::commands;
        if (c == ';' && is_one_of(text_[at_ + 1], ";&")) text = Text::patterns;
        next = Use::command;
        is_wrapped = false;
        if (text_[at_++] == '\n') skip_document();
      } else {
        ShellWord word = read_word(depth);
        word.use = text == Text::commands && text_[at_] != '(' ? next : Use::other;
        if (word.use == Use::command && word.text == "case") text = Text::patterns;
        if (word.use == Use::command && word.text == "[[") text = Text::test;
        if (word.text == (text == Text::test ? "]]" : "esac")) text = Text::commands;
        next = use_after(word, is_wrapped);
        words_.push_back(std::move(word));
      }
    }
  }

  static Use use_after(ShellWord& word, bool& is_wrapped) {
    const std::string& text = word.text;
    if (word.use == Use::after_shell && text.starts_with('-'))
      return contains(text, "c") ? Use::other : Use::after_shell;
    if (word.use != Use::command) return Use::other;
    if (text == "." || text == "source") return Use::sourced;
    if (is_shell(text)) return Use::after_shell;
    if (const std::size_t equals = text.find('=');
        equals != std::string::npos && is_identifier(text.substr(0, equals))) {
      word.use = Use::other;
      return Use::command;
    }
    is_wrapped = is_wrapped || is_among(text, "env nice nohup srun stdbuf timeout");
    const bool is_option = is_wrapped && (text.starts_with('-') || is_digit(text.front()));
    const bool leads_on = is_among(text, "env nice nohup srun stdbuf timeout") ||
                          is_among(text, "! { do elif else exec if then time until while");
    return is_option || leads_on ? Use::command : Use::other;
  }

  ShellWord read_word(int depth) {
    const std::size_t start = at_;
    bool is_quoted = false;
    while (at_ < text_.size() && (is_quoted || !is_one_of(text_[at_], " \t\n;&|()<>"))) {
      const char c = text_[at_++];
      if (c == '"') is_quoted = !is_quoted;
      if (c == '`' || (c == '\'' && !is_quoted)) skip_to(std::string(1, c));
      if (c == '`' || c == '\\' || (c == '\'' && !is_quoted)) at_ = std::min(at_ + 1, text_.size());
      if (c == '$' && text_[at_] == '(' && depth < deepest) {
        ++at_;
        read_commands(depth + 1);
      }
    }
    return {text_.substr(start, at_ - start), start};
  }

  void read_redirection(int depth) {
    const std::size_t start = at_;
    at_ = std::min(text_.find_first_not_of("<>&- \t", at_), text_.size());
    const std::string_view sign = trim(std::string_view(text_).substr(start, at_ - start));
    ShellWord target = read_word(depth);
    if ((sign != "<<" && sign != "<<-") || target.text.empty())
      return words_.push_back(std::move(target));
    document_end_ = target.text;
    std::erase_if(document_end_, [](char c) { return is_one_of(c, "'\"\\"); });
  }

  // Passes over a here-document.
  void skip_document() {
    while (!document_end_.empty() && at_ < text_.size()) {
      const std::size_t start = at_;
      skip_to("\n");
      if (trim(std::string_view(text_).substr(start, at_ - start)) == document_end_)
        return document_end_.clear();
      ++at_;
    }
  }

  void skip_to(const std::string& end) { at_ = std::min(text_.find(end, at_), text_.size()); }

  const std::string& text_;
  std::size_t at_ = 0;
  std::string document_end_;
  std::vector<ShellWord> words_;
};

// `words` are those of one simple command.
void add_written(const std::vector<std::string>& words, std::set<std::string>& names) {
  const auto has = [&](std::string_view list) {
    return std::ranges::any_of(words,
                               [&](const std::string& word) { return is_among(word, list); });
  };
  const auto is_in_place = [](const std::string& word) {
    return word.starts_with("-i") || word.starts_with("-pi");
  };
  if (has("patch make protoc") ||
      (has("git") && has("checkout switch apply stash pull reset restore")))
    names.insert("*");
  const bool writes_all = has("rm mv tee touch truncate") ||
                          (has("sed perl yq") && std::ranges::any_of(words, is_in_place));
  for (std::size_t i = 1; i < words.size(); ++i) {
    const bool is_target =
        words[i - 1] == ">" || (i + 1 == words.size() && has("cp ln rsync install"));
    if (writes_all || is_target) names.insert(Path(words[i]).filename());
  }
}

}  // namespace

bool is_shell(const Path& program) {
  return is_among(program.filename().native(), "sh bash dash ksh zsh");
}

std::optional<std::vector<std::string>> shell_of(std::string_view script) {
  if (!script.starts_with("#!")) return {};
  std::vector<std::string> words = split(trim(script.substr(2, script.find('\n') - 2)), ' ');
  std::erase(words, "");
  const auto names_shell = [](const std::string& word) { return is_shell(word); };
  return std::ranges::any_of(words, names_shell) ? std::optional(words) : std::nullopt;
}

std::string with_own_name(std::string script, const std::string& variable) {
  script = replace_all(script, "${BASH_SOURCE[0]", "${" + variable);
  for (const char end : {'}', '%', '#', ':'})
    script = replace_all(script, fmt::format("${{BASH_SOURCE{}", end),
                         fmt::format("${{{}{}", variable, end));
  return replace_all(script, "$BASH_SOURCE", "${" + variable + "}");
}

std::vector<ShellWord> words_of(const std::string& script) { return Lexer(script).words(); }

std::set<std::string> names_written_by(const std::string& script) {
  std::set<std::string> names;
  std::vector<std::string> words(1);
  char quote = 0;
  for (const char c : script + '\n') {
    if (c != '\n' && (quote != 0 ? c == quote : is_one_of(c, "'\""))) {
      quote = quote != 0 ? '\0' : c;
    } else if ((quote != 0 && c != '\n') || !is_one_of(c, " \t\n;&|>")) {
      words.back() += c;
    } else if (is_one_of(c, " \t>")) {
      words.insert(words.end(), {c == '>' ? ">" : "", ""});
    } else {
      std::erase(words, "");
      if (!words.empty() && !words.front().starts_with('#')) add_written(words, names);
      words.assign(1, "");
      quote = 0;
    }
  }
  return names;
}

}  // namespace xrun::node
