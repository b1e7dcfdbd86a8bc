#include "xrun/config/override.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "config/cursor.hpp"
#include "config/interpolation.hpp"
#include "config/scalars.hpp"
#include "config/sweep_functions.hpp"
#include "xrun/error.hpp"

namespace xrun::config {
namespace {

// Backslashes escape only before the quote.
std::string quote_string(std::string_view text, char quote) {
  std::string quoted(1, quote);
  std::size_t backslashes = 0;
  for (const char c : text) {
    if (c == quote) quoted.append(backslashes + 1, '\\');
    backslashes = c == '\\' ? backslashes + 1 : 0;
    quoted += c;
  }
  return quoted.append(backslashes, '\\') + quote;
}

std::string print_string(const std::string& text) {
  std::string escaped;
  for (const char c : text) {
    if (is_one_of(c, escaped_characters)) {
      escaped += '\\';
    } else if (!is_unquoted_char(c)) {
      return quote_string(text, '\'');
    }
    escaped += c;
  }
  return argument_scalar(text).is_string() && !text.empty() ? escaped : quote_string(text, '\'');
}

Value placed_throughout(const Value& value, const Origin& place) {
  Value placed =
      map_members(value, [&](const Value& item) { return placed_throughout(item, place); });
  if (placed.is_map()) {
    for (auto& entry : placed.edit_map()) entry.first = entry.first.with_place(place);
  }
  return placed.with_place(place);
}

class OverrideParser : Cursor {
 public:
  OverrideParser(std::string_view line, const Origin& place) : Cursor(line, place) {}

  Override whole() {
    Override result = left_side();
    result.line = text_;
    if (result.action == Override::Action::remove && at_end()) {
      result.element = Element::of({});
      return result;
    }
    if (!take("=")) fail_in_key(result);
    skip_spaces();
    Term term = at_end() ? Term{{"", ""}} : value();
    if (!at_end()) fail_in_value();
    result.element = {placed_throughout(term.element.value, place_), term.element.text};
    result.sweep = std::move(term.sweep);
    check_interpolations(result.element.value);
    if (shuffled_ && !result.sweep) result.line = result.left_side() + '=' + result.element.text;
    return result;
  }

 private:
  [[noreturn]] void fail_in_key(const Override& so_far) const {
    if (at_end())
      fail(fmt::format("an override needs a value. Write {}=VALUE.", so_far.left_side()));
    if (peek() == '[') fail("unexpected '['. Write an index as in 'list.0'.");
    if (is_space(peek())) fail("unexpected space. Write KEY=VALUE as one word.");
    fail(fmt::format("unexpected {} in a key. Write KEY=VALUE, +KEY=VALUE or ~KEY.", found()));
  }

  [[noreturn]] void fail_in_value() const {
    if (at_end()) fail("the value ends too soon. A value or a closing bracket is missing.");
    fail(
        fmt::format("unexpected {}. If the value is text, put it in quotes that the shell leaves "
                    "alone, as in \"key='text'\".",
                    found()));
  }

  static bool is_key_char(char c) { return is_word_char(c) || is_one_of(c, "-$./"); }

  static bool is_dotted_path(std::string_view text) {
    const auto parts = split(text, '.');
    return std::ranges::all_of(parts, [&](const std::string& part) {
      return is_identifier(replace_all(part, "$", "_")) ||
             (parts.size() > 1 && argument_scalar(part).is_int() && is_digit(part[0]));
    });
  }

  std::string name(bool is_package) {
    const std::string_view text = take_while(is_key_char);
    if (text.empty() && is_package) return "";
    if (text.empty()) fail("an override starts with a key. Write KEY=VALUE, +KEY=VALUE or ~KEY.");
    if (!is_dotted_path(text) &&
        (is_package || !std::ranges::all_of(split(text, '/'), is_identifier))) {
      position_ -= text.size();
      fail("this is neither a key, such as model.layers.0, nor a group, such as model/norm.");
    }
    return std::string(text);
  }

  Override left_side() {
    using enum Override::Action;
    Override result{.place = place_};
    result.action = take("++") ? force_add : take("+") ? add : take("~") ? remove : set;
    result.key = name(false);
    if (take("@")) result.package = name(true);
    return result;
  }

  // Runs a step whose errors have no place, and points them at `start`.
  template <class Step>
  Term checked(std::size_t start, const std::string& context, Step step) {
    try {
      return step();
    } catch (const UsageError& error) {
      position_ = start;
      fail(context + error.what());
    }
  }

  Value plain(std::size_t start, const Term& term) {
    if (!term.sweep) return term.element.value;
    position_ = start;
    fail("a sweep cannot stand inside a list or a map. Sweep whole values: [1,2],[1,3].");
  }

  Term value() {
    const std::size_t start = position_;
    std::vector<Term> terms;
    do {
      terms.push_back(term());
    } while (take_spaced(","));
    if (terms.size() == 1) return std::move(terms.front());
    return checked(start, "", [&] { return bare_choice(std::move(terms)); });
  }

  // Calls `read` for each member up to `closing`.
  template <class Read>
  void members(std::string_view closing, Read read) {
    if (take_spaced(closing)) return;
    do {
      skip_spaces();
      read();
    } while (take_spaced(","));
    if (!take_spaced(closing)) fail_in_value();
  }

  Term term() {
    const Nesting nesting = nest();
    skip_spaces();
    if (is_one_of(peek(), "'\"")) return {quoted()};
    if (take("[")) return {list()};
    if (take("{")) return {map()};
    const std::size_t start = position_;
    const std::string_view word = take_while([](char c) { return is_word_char(c) || c == '-'; });
    if (is_identifier(word) && take_spaced("("))
      return word == "zip" ? zip() : function(word, start);
    position_ = start;
    return {unquoted(false)};
  }

  Element quoted() {
    const std::size_t start = position_;
    const char quote = text_[position_++];
    std::string text;
    for (;;) {
      const std::size_t backslashes = take_while([](char c) { return c == '\\'; }).size();
      if (at_end()) {
        position_ = start;
        fail("this quote is never closed.");
      }
      const char next = text_[position_++];
      text.append(next == quote ? backslashes / 2 : backslashes, '\\');
      if (next == quote && backslashes % 2 == 0) return {text, quote_string(text, quote)};
      text += next;
    }
  }

  Element unquoted(bool is_key) {
    std::string text;
    for (;;) {
      const auto closing = rest().starts_with("${") ? rest().find('}') : 0;
      if (!is_key && closing > 2 && closing != std::string_view::npos) {
        text += rest().substr(0, closing + 1);
        position_ += closing + 1;
      } else if (!take_unquoted(text, !is_key)) {
        break;
      }
    }
    if (text.empty()) fail_in_value();
    return Element::of(argument_scalar(text));
  }

  Element list() {
    Value::List items;
    std::vector<std::string> texts;
    members("]", [&] {
      const std::size_t start = position_;
      const Term item = term();
      items.push_back(plain(start, item));
      texts.push_back(item.element.text);
    });
    return {Value(std::move(items)), '[' + join(texts, ",") + ']'};
  }

  Element map() {
    Value entries{Value::Map{}};
    std::vector<std::string> texts;
    members("}", [&] {
      const Element key = unquoted(true);
      if (key.value.is_null()) fail("null cannot be a key.");
      if (!take_spaced(":")) fail_in_value();
      const std::size_t start = position_;
      const Term item = term();
      entries.put(key.value, plain(start, item));
      texts.push_back(key.text + ':' + item.element.text);
    });
    return {entries, '{' + join(texts, ",") + '}'};
  }

  Term function(std::string_view word, std::size_t start) {
    FunctionCall call{std::string(word)};
    shuffled_ = shuffled_ || word == "shuffle";
    members(")", [&] {
      const std::size_t argument = position_;
      const std::string_view keyword = take_while(is_word_char);
      if (!keyword.empty() && take_spaced("=")) {
        call.named.emplace_back(keyword, term());
        return;
      }
      position_ = argument;
      if (!call.named.empty()) fail("an argument with no name cannot follow one with a name.");
      call.positional.push_back(term());
    });
    return checked(start, call.name + "(): ", [&] { return call_function(call); });
  }

  Term zip() {
    Space space{.kind = Space::Kind::zip};
    const std::string usage =
        "write zip(KEY=SWEEP,KEY=SWEEP), as in zip(a=choice(1,2),b=range(2)).";
    members(")", [&] {
      const std::size_t start = position_;
      Override member = left_side();
      if (!take_spaced("=")) fail(usage);
      member.sweep = term().sweep;
      if (!member.sweep || member.sweep->kind == Space::Kind::zip) fail(usage);
      member.line = text_.substr(start, position_ - start);
      space.paired.push_back(std::move(member));
    });
    if (space.paired.empty()) fail(usage);
    return {{}, std::move(space)};
  }

  bool shuffled_ = false;
};

}  // namespace

Element Element::of(const Value& value) {
  if (value.is_string()) return {value, print_string(value.as_string())};
  if (!value.is_container()) return {value, value.is_null() ? "null" : value.text()};
  std::vector<std::string> texts;
  if (value.is_list()) {
    for (const Value& item : value.as_list()) texts.push_back(of(item).text);
    return {value, '[' + join(texts, ",") + ']'};
  }
  for (const auto& [key, item] : value.as_map())
    texts.push_back(of(key).text + ':' + of(item).text);
  return {value, '{' + join(texts, ",") + '}'};
}

std::string Override::target() const { return package ? key + '@' + *package : key; }

std::string Override::left_side() const {
  static constexpr std::array prefixes = {"", "+", "++", "~"};
  return prefixes.at(static_cast<std::size_t>(action)) + target();
}

bool Override::is_under(std::string_view node) const {
  return key.starts_with(node) && (key.size() == node.size() || is_one_of(key[node.size()], "./"));
}

Override parse_override(const std::string& line, const Origin& place) {
  if (place.source) return OverrideParser(line, place).whole();
  const Origin own{std::make_shared<const std::string>("override '" + abbreviate(line) + "'")};
  return OverrideParser(line, own).whole();
}

std::vector<Override> parse_overrides(const std::vector<std::string>& lines) {
  std::vector<Override> overrides;
  overrides.reserve(lines.size());
  for (const std::string& line : lines) overrides.push_back(parse_override(line));
  return overrides;
}

}  // namespace xrun::config
