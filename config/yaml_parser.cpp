// A reader of its own, because configs must mean exactly what they mean to PyYAML. yaml-cpp
// accepts an unclosed quote, refuses `[x, ???]` and writes some escapes as invalid UTF-8.

#include <fmt/format.h>

#include <filesystem>
#include <map>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "base/text.hpp"
#include "config/limits.hpp"
#include "config/scalars.hpp"
#include "config/yaml_scanner.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::config {
namespace {

// Gathers a map's entries, and applies its `<<` keys.
class MapBuilder {
 public:
  // `may_merge`: the key has no quotes, so `<<` is the merge key.
  void add(const Value& key, Value value, bool may_merge = false) {
    if (may_merge && key == "<<") return merge(value);
    if (key.is_null() || key.is_container()) {
      key.place().fail(fmt::format("{} cannot be a key. Put it in quotes.", key.describe()));
    }
    if (key.is_string() && !names_.insert(key.as_string()).second) {
      key.place().fail(fmt::format("the key {} is already in this map. Remove one of them.",
                                   abbreviate(key.repr())));
    }
    own_.emplace_back(key, std::move(value));
  }

  // A repeated key keeps its first place and takes its last value.
  Value finish() && {
    if (merged_.empty() && names_.size() == own_.size()) return Value(std::move(own_));
    merged_.insert(merged_.end(), own_.begin(), own_.end());
    Value::Map entries;
    std::unordered_map<std::string, std::size_t> positions;
    for (auto& [key, value] : merged_) {
      const auto [known, is_new] = positions.emplace(key.repr(), entries.size());
      if (is_new) entries.emplace_back(key, Value());
      entries[known->second].second = std::move(value);
    }
    return Value(std::move(entries));
  }

 private:
  void merge(const Value& value) {
    const Value::List maps = value.is_list() ? value.as_list() : Value::List{value};
    for (const Value& map : maps | std::views::reverse) {
      if (!map.is_map()) {
        value.place().fail(
            fmt::format("'<<' takes a map or a list of maps, not {}.", map.describe()));
      }
      merged_.insert(merged_.end(), map.as_map().begin(), map.as_map().end());
    }
  }

  Value::Map merged_;
  Value::Map own_;
  std::unordered_set<std::string_view> names_;
};

// What may stand before a node.
struct Properties {
  Origin place;
  std::string anchor;
  std::string tag;
};

Value tagged_scalar(const std::string& text, const Properties& properties) {
  const std::string& tag = properties.tag;
  if (tag == "!!str") return text;
  if (tag == "!!null") return {};
  Value value = yaml_scalar(tag == "!!bool" ? lower_case(text) : text);
  if (tag == "!" || (tag == "!!bool" && value.is_bool()) || (tag == "!!int" && value.is_int())) {
    return value;
  }
  if (tag == "!!float") {
    if (const auto real = python_real(text)) return *real;
    if (value.is_number()) return value.as_double();
  }
  properties.place.fail(
      fmt::format("'{}' cannot be read as {}. Remove the tag, or put it in quotes if it is text.",
                  abbreviate(text), abbreviate(tag)));
}

Value tagged_container(Value value, const Properties& properties) {
  const std::string& tag = properties.tag;
  if (tag.empty() || tag == "!" || tag == (value.is_map() ? "!!map" : "!!seq")) return value;
  if (value.is_list() && tag.starts_with("!!python/object/apply:pathlib.")) {
    std::filesystem::path path;
    for (const Value& part : value.as_list()) path /= part.text();
    return path.string();
  }
  properties.place.fail(
      fmt::format("a config cannot hold {} tagged {}. Remove the tag.", value.describe(), tag));
}

class YamlParser {
 public:
  YamlParser(std::string_view text, std::string_view name) : in_(text, name) {}

  Value document() {
    for (in_.skip_blanks(); in_.column() == 0 && in_.peek() == '%'; in_.skip_blanks())
      in_.skip_line();
    if (in_.at_marker("---")) in_.advance(3);
    Value root = block_node(-1, After::marker);
    for (in_.skip_blanks(); in_.at_marker("..."); in_.skip_blanks()) in_.advance(3);
    if (in_.at_marker("---")) in_.fail("a second document starts here. A config file holds one.");
    if (in_.peek() != '\0') fail_unexpected();
    return root;
  }

 private:
  // What precedes a node: `---`, `key:`, `-`, or the `?` or `:` of an explicit entry.
  enum class After { marker, key, dash, explicit_indicator };

  [[noreturn]] void fail_unexpected() const {
    if (in_.at_indicator(':')) {
      in_.fail("unexpected ':'. Check the indentation, or put the value in quotes if it is text.");
    }
    if (in_.at_line_start())
      in_.fail("this line does not line up with those above. Check its indentation.");
    in_.fail("unexpected text after a value. If all of it is one string, put it in quotes.");
  }

  void read_properties(Properties& properties, bool in_flow) {
    for (;; in_flow ? in_.skip_blanks(true) : in_.skip_spaces()) {
      if (in_.peek() == '&' && properties.anchor.empty()) {
        properties.anchor = in_.anchor_name();
      } else if (in_.peek() == '!' && properties.tag.empty()) {
        properties.tag = in_.tag();
      } else {
        return;
      }
    }
  }

  Value finish(const Value& value, const Properties& properties) {
    Value placed = value.with_place(properties.place);
    if (!properties.anchor.empty()) anchors_[properties.anchor] = placed;
    return placed;
  }

  Value scalar(const std::string& text, bool plain, const Properties& properties) {
    const Value value = !properties.tag.empty() ? tagged_scalar(text, properties)
                        : plain                 ? yaml_scalar(text)
                                                : Value(text);
    budget_.spend(value, properties.place);
    return finish(value, properties);
  }

  Value container(Value value, const Properties& properties) {
    return finish(tagged_container(std::move(value), properties), properties);
  }

  Value alias() {
    const Origin place = in_.place();
    const std::string name = in_.anchor_name();
    const auto anchor = anchors_.find(name);
    if (anchor == anchors_.end()) {
      place.fail(
          fmt::format("no complete value above has the anchor '&{}'. If '*{}' is text, put "
                      "it in quotes.",
                      name, name));
    }
    budget_.spend(anchor->second, place, depth_);
    return anchor->second;
  }

  bool at_implicit_key() const {
    YamlScanner ahead = in_;
    for (; is_one_of(ahead.peek(), "&!"); ahead.skip_spaces()) ahead.tag();
    if (ahead.peek() == '*') {
      ahead.anchor_name();
    } else if (is_one_of(ahead.peek(), "'\"")) {
      ahead.quoted();
    } else if (ahead.at_plain(false)) {
      ahead.plain_line(false);
    } else {
      return false;
    }
    ahead.skip_spaces();
    return ahead.line() == in_.line() && ahead.at_indicator(':');
  }

  bool at_merge_key() const { return in_.peek() == '<' && in_.peek(1) == '<'; }

  Value block_node(int parent_indent, After after) {
    Properties properties{in_.place()};
    for (bool first = true;; first = false) {
      in_.skip_blanks();
      const bool own_line = in_.at_line_start();
      // A list may stand at the indentation of its key.
      const bool in_map = after == After::key || after == After::explicit_indicator;
      const int least = parent_indent + (in_map && in_.at_indicator('-') ? 0 : 1);
      if (in_.at_document_end() || (own_line && in_.column() < least)) {
        return scalar("", true, properties);
      }
      if (first) properties.place = in_.place();
      if (own_line || (first && (after == After::dash || after == After::explicit_indicator))) {
        if (in_.at_indicator('-')) return container(block_list(), properties);
        if (in_.at_indicator('?') || at_implicit_key()) return container(block_map(), properties);
      }
      const int column = in_.column();
      read_properties(properties, false);
      if (in_.column() == column) break;
    }
    if (is_one_of(in_.peek(), "|>"))
      return scalar(in_.block_scalar(parent_indent), false, properties);
    return inline_node(properties, false, parent_indent);
  }

  // Moves to the next entry of a block at `indent`, if there is one.
  bool continues_at(int indent) {
    in_.skip_blanks();
    if (in_.at_document_end()) return false;
    if (!in_.at_line_start() || in_.column() > indent) fail_unexpected();
    return in_.column() == indent;
  }

  Value block_list() {
    const Nesting nesting(depth_, in_.place());
    const int indent = in_.column();
    Value::List items;
    do {
      in_.advance();
      items.push_back(block_node(indent, After::dash));
    } while (continues_at(indent) && in_.at_indicator('-'));
    return Value(std::move(items));
  }

  Value block_map() {
    const Nesting nesting(depth_, in_.place());
    const int indent = in_.column();
    MapBuilder map;
    do {
      if (in_.at_indicator('?')) {
        in_.advance();
        const Value key = block_node(indent, After::explicit_indicator);
        const bool has_value = continues_at(indent) && in_.at_indicator(':') && in_.take(':');
        map.add(key, has_value ? block_node(indent, After::explicit_indicator) : Value());
        continue;
      }
      if (!at_implicit_key()) {
        in_.fail("expected 'key: value'. Check the indentation, and the space after the colon.");
      }
      const bool unquoted = at_merge_key();
      Properties properties{in_.place()};
      read_properties(properties, false);
      const Value key = inline_node(properties, false, indent);
      in_.skip_spaces();
      if (!in_.take(':')) fail_unexpected();
      Value value = block_node(indent, After::key);
      map.add(key, std::move(value), unquoted);
    } while (continues_at(indent));
    return std::move(map).finish();
  }

  Value inline_node(const Properties& properties, bool in_flow, int parent_indent) {
    const char first = in_.peek();
    if (first == '*' && properties.anchor.empty() && properties.tag.empty()) return alias();
    if (first == '[' || first == '{') return container(flow_container(), properties);
    if (first == '\'' || first == '"') return scalar(in_.quoted(), false, properties);
    if (in_.at_plain(in_flow)) return scalar(in_.plain(in_flow, parent_indent), true, properties);
    if (in_flow && is_one_of(first, ",:]}")) return scalar("", true, properties);
    in_.fail(fmt::format("a value cannot start with '{}' here. If it is text, put it in quotes.",
                         first));
  }

  Value flow_node(const Origin& opening) {
    skip_in_flow(opening);
    Properties properties{in_.place()};
    read_properties(properties, true);
    Value value = inline_node(properties, true, -1);
    skip_in_flow(opening);
    return value;
  }

  void skip_in_flow(const Origin& opening) {
    in_.skip_blanks(true);
    if (in_.at_document_end()) opening.fail("this bracket is never closed.");
  }

  Value flow_container() {
    const Origin opening = in_.place();
    const Nesting nesting(depth_, opening);
    const char closing = in_.peek() == '[' ? ']' : '}';
    in_.advance();
    Value::List items;
    MapBuilder map;
    for (skip_in_flow(opening); !in_.take(closing); skip_in_flow(opening)) {
      if (in_.peek() == ',') in_.fail("a value is missing before this comma.");
      const bool explicit_key = in_.at_indicator('?') && in_.take('?');
      const bool unquoted = at_merge_key();
      Value first = flow_node(opening);
      const bool has_value = in_.take(':');
      if (closing == '}' || has_value || explicit_key) {
        MapBuilder pair;
        MapBuilder& target = closing == '}' ? map : pair;
        Value value = has_value ? flow_node(opening) : Value().with_place(first.place());
        target.add(first, std::move(value), unquoted);
        first = std::move(pair).finish().with_place(first.place());
      }
      if (closing == ']') items.push_back(std::move(first));
      if (in_.take(',') || in_.peek() == closing) continue;
      in_.fail(in_.peek() == '{'
                   ? "inside brackets, an interpolation needs quotes, as in ['${key}']."
                   : fmt::format("expected ',' or '{}' for the bracket on line {}.", closing,
                                 opening.line));
    }
    return closing == ']' ? Value(std::move(items)) : std::move(map).finish();
  }

  YamlScanner in_;
  std::map<std::string, Value> anchors_;
  SizeBudget budget_;
  int depth_ = 0;
};

}  // namespace

Value parse_yaml(std::string_view text, std::string_view name) {
  const std::string decoded = decode_text(text);
  return YamlParser(decoded, name).document();
}

Value parse_config(std::string_view text, std::string_view name) {
  Value document = parse_yaml(text, name);
  if (document.is_container()) return document;
  if (!document.is_null() && !document.is_string()) {
    document.place().fail(fmt::format("a config is a map or a list, not {}. Write 'key: value'.",
                                      document.describe()));
  }
  return Value(document.is_null() ? Value::Map{} : Value::Map{{document, Value()}})
      .with_place(document.place());
}

}  // namespace xrun::config
