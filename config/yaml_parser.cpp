// Builds values from yaml-cpp's events, with PyYAML's types and merge keys. It also refuses the
// malformed YAML that yaml-cpp lets through.

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <filesystem>
#include <ranges>
#include <sstream>
#include <unordered_map>
#include <unordered_set>

#include "base/text.hpp"
#include "config/limits.hpp"
#include "config/scalars.hpp"
#include "config/yaml_objects.hpp"
#include "config/yaml_source.hpp"
#include "xrun/config/yaml.hpp"
#include "xrun/error.hpp"

namespace xrun::config {
namespace {

// Gathers a map's entries, and applies its `<<` keys.
class MapBuilder {
 public:
  // Only a key without quotes `may_merge`.
  void add(const Value& key, Value value, bool may_merge) {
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

// A node's place, and what may stand before its content.
struct Properties {
  std::size_t position;
  Origin place;
  std::string anchor;
  std::string tag;  // "?" if it has none; "!" if it has none but is a scalar in quotes or a block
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
  if (tag == "?" || tag == "!" || tag == (value.is_map() ? "!!map" : "!!seq")) return value;
  if (value.is_list() && tag.starts_with("!!python/object/apply:pathlib.")) {
    std::filesystem::path path;
    for (const Value& part : value.as_list()) path /= part.text();
    return path.string();
  }
  properties.place.fail(
      fmt::format("a config cannot hold {} tagged {}. Remove the tag.", value.describe(), tag));
}

class ValueBuilder final : public YAML::EventHandler {
 public:
  explicit ValueBuilder(const YamlSource& source, bool takes_objects = false)
      : source_(source), takes_objects_(takes_objects) {}

  Value read(std::string_view text) {
    std::istringstream stream{std::string(text)};
    try {
      YAML::Parser parser(stream);
      if (!parser.HandleNextDocument(*this)) return Value().with_place(source_.place(0));
      if (parser && !parser.HandleNextDocument(*this)) {
        source_.fail(text.rfind("\n%") + 1, "a key cannot start with '%'. Put it in quotes.");
      }
    } catch (const YAML::Exception& error) {
      explain_fault(source_, {error.msg, position_of(error.mark), last_node_, open_bracket()});
    }
    return *root_;
  }

  bool has_reached_a_limit() const { return open_.size() >= max_depth || budget_.is_exceeded(); }

 private:
  using Style = YAML::EmitterStyle::value;

  // A list or a map whose end has not come yet.
  struct Collection {
    Properties properties;
    bool is_block;
    bool is_map;
    Value::List items;
    MapBuilder entries;
    std::optional<Value> key;  // it waits for its value
    std::size_t key_position = 0;
  };

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (!root_) return;
    const std::size_t position = position_of(mark);
    if (source_.text().substr(position).starts_with("---")) {
      source_.fail(position, "a second document starts here. A config file holds one.");
    }
    explain_fault(source_, {YAML::ErrorMsg::END_OF_SEQ, position});
  }
  void OnDocumentEnd() override {}

  void OnAnchor(const YAML::Mark& mark, const std::string& name) override {
    anchor_ = source_.scalar(name, position_of(mark));
    if (!std::ranges::all_of(anchor_, is_anchor_char))
      source_.fail(position_of(mark), bad_anchor_name);
  }

  // No alias comes this way; see YamlSource::masked_star.
  void OnAlias(const YAML::Mark& /*mark*/, YAML::anchor_t /*anchor*/) override {}

  // The mark of a value that is left out is that of the next token.
  void OnNull(const YAML::Mark& mark, YAML::anchor_t /*anchor*/) override {
    Properties node = begin_node(mark, "?");
    const Collection* parent = open_.empty() ? nullptr : &open_.back();
    const char next = source_.at(node.position);
    if (parent && parent->key) {
      if (parent->is_block && node.position == parent->key_position) {
        source_.fail(node.position, missing_colon);
      }
      if (node.place.line != parent->key->place().line) node.place = parent->key->place();
    } else if (parent && !parent->is_block && next == ',') {
      source_.fail(node.position, "a value is missing before this comma.");
    } else if (parent && !is_one_of(next, "~nN&")) {
      if (parent->is_map) source_.fail(node.position, missing_colon);
      node.place = source_.place(source_.text().rfind('-', node.position - 1));
    }
    budget_.spend({}, node.place);
    end_node({}, node);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t /*anchor*/,
                const std::string& masked) override {
    Properties node = begin_node(mark, tag);
    const bool has_leading_tag = source_.at(node.position) == '!';
    const bool is_absent = masked.empty() && (tag != "!" || has_leading_tag);
    const std::size_t start = is_absent ? node.position : source_.content_start(node.position);
    if (!is_absent) require_indentation(start);
    std::string text = source_.scalar(masked, start);
    if (source_.at(start) == YamlSource::masked_star) return add_alias(text.substr(1), node);
    const bool is_quoted = tag == "!" && !has_leading_tag && is_one_of(source_.at(start), "'\"|>");
    const Value value = is_quoted         ? Value(std::move(text))
                        : tag == "?"      ? yaml_scalar(text)
                        : is_object(node) ? python_object(node.tag, text)
                                          : tagged_scalar(text, node);
    budget_.spend(value, node.place);
    end_node(value, node);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t /*anchor*/,
                       Style style) override {
    begin_collection(begin_node(mark, tag), style, /*is_map=*/false);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t /*anchor*/,
                  Style style) override {
    begin_collection(begin_node(mark, tag), style, /*is_map=*/true);
  }
  void OnSequenceEnd() override { end_collection(Value(std::move(open_.back().items))); }
  void OnMapEnd() override { end_collection(std::move(open_.back().entries).finish()); }

  bool is_object(const Properties& node) const {
    return takes_objects_ && is_tag_of_an_object(node.tag);
  }

  std::size_t position_of(const YAML::Mark& mark) const {
    return std::min(static_cast<std::size_t>(mark.pos), source_.text().size());
  }

  std::size_t open_bracket() const {
    for (const Collection& collection : open_ | std::views::reverse) {
      const std::size_t start = source_.content_start(collection.properties.position);
      if (!collection.is_block && is_one_of(source_.at(start), "[{")) return start;
    }
    return std::string_view::npos;
  }

  Properties begin_node(const YAML::Mark& mark, std::string_view tag) {
    last_node_ = position_of(mark);
    if (tag == "!" && source_.at(last_node_) == '!' && !is_space(source_.at(last_node_ + 1))) {
      explain_fault(source_, {YAML::ErrorMsg::UNKNOWN_TOKEN, last_node_});
    }
    return {last_node_, source_.place(last_node_), std::exchange(anchor_, {}),
            replace_all(tag, "tag:yaml.org,2002:", "!!")};
  }

  void end_node(const Value& value, const Properties& node) {
    Value placed = value.with_place(node.place);
    if (!node.anchor.empty()) anchors_[node.anchor] = placed;
    add_to_parent(std::move(placed), node.position);
  }

  void add_to_parent(Value value, std::size_t position) {
    if (open_.empty()) {
      root_ = std::move(value);
    } else if (Collection& parent = open_.back(); !parent.is_map) {
      parent.items.push_back(std::move(value));
    } else if (!parent.key) {
      parent.key = std::move(value);
      parent.key_position = position;
    } else {
      parent.entries.add(*parent.key, std::move(value), source_.at(parent.key_position) == '<');
      parent.key.reset();
    }
  }

  void add_alias(const std::string& name, const Properties& node) {
    if (name.empty() || node.tag != "?" || !node.anchor.empty()) {
      source_.fail(node.position, bad_anchor_name);
    }
    const auto anchor = anchors_.find(name);
    if (anchor == anchors_.end() && takes_objects_) return add_to_parent({}, node.position);
    if (anchor == anchors_.end()) {
      node.place.fail(fmt::format(
          "no complete value above has the anchor '&{0}'. If '*{0}' is text, put it in quotes.",
          abbreviate(name)));
    }
    budget_.spend(anchor->second, node.place, static_cast<int>(open_.size()));
    add_to_parent(anchor->second, node.position);
  }

  void begin_collection(Properties node, Style style, bool is_map) {
    budget_.spend({}, node.place, static_cast<int>(open_.size()));
    const bool is_block = style == YAML::EmitterStyle::Block;
    if (!is_block) require_indentation(node.position);
    open_.push_back({std::move(node), is_block, is_map});
  }

  void end_collection(const Value& value) {
    const Properties node = std::move(open_.back().properties);
    open_.pop_back();
    end_node(is_object(node) ? python_object(node.tag, value) : tagged_container(value, node),
             node);
  }

  // yaml-cpp would take a line that lacks its colon for the value of the key above it.
  void require_indentation(std::size_t value) const {
    if (open_.empty() || !open_.back().is_block || !open_.back().key) return;
    const std::string_view before_key = source_.line_before(open_.back().key_position);
    if (source_.line_before(value).size() <= before_key.size() && !contains(before_key, "?")) {
      source_.fail(value, missing_colon);
    }
  }

  const YamlSource& source_;
  bool takes_objects_;
  std::vector<Collection> open_;
  std::optional<Value> root_;
  std::size_t last_node_ = 0;
  std::string anchor_;  // of the node that comes next
  std::unordered_map<std::string, Value> anchors_;
  SizeBudget budget_;
};

// yaml-cpp holds all that a nested bracket encloses in memory before it reports any of it. Where
// the text seems to pass a limit, the part up to there is parsed first, so that the refusal is
// quick.
void refuse_floods(const YamlSource& source) {
  constexpr int suspect_depth = 50 * max_depth;
  int depth = 0;
  std::size_t commas = 0;
  const auto flood = std::ranges::find_if(source.text(), [&](char c) {
    if (c == '[' || c == '{') ++depth;
    if ((c == ']' || c == '}') && depth > 0) --depth;
    return depth > suspect_depth || (c == ',' && ++commas > max_values);
  });
  if (flood == source.text().end()) return;
  ValueBuilder builder(source);
  try {
    builder.read({source.text().begin(), flood});
  } catch (const UsageError&) {
    if (builder.has_reached_a_limit()) throw;
  }
}

}  // namespace

Value parse_yaml(std::string_view text, std::string_view name) {
  const YamlSource source(text, name);
  refuse_floods(source);
  return ValueBuilder(source).read(source.text());
}

Value parse_python_yaml(std::string_view text, std::string_view name) {
  const std::string plain = without_binary_blocks(text);
  const YamlSource source(plain, name);
  refuse_floods(source);
  return ValueBuilder(source, /*takes_objects=*/true).read(source.text());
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
