#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xrun::config {

// A node of a config tree, with OmegaConf's types. Maps keep their order. Copies are cheap and
// independent. `???` and interpolations are strings until the tree is resolved.
class Value {
 public:
  enum class Kind { null, boolean, integer, real, string, list, map };
  using List = std::vector<Value>;
  using Map = std::vector<std::pair<Value, Value>>;

  Value();
  Value(bool value);
  Value(int value);
  Value(std::int64_t value);
  Value(double value);
  Value(const char* value);
  Value(std::string value);
  explicit Value(List items);
  explicit Value(Map entries);

  Kind kind() const;
  bool is_null() const;

  // Each throws a UsageError that names origin() if the value has another type.
  bool as_bool() const;
  std::int64_t as_int() const;
  double as_double() const;  // takes integers too
  const std::string& as_string() const;
  const List& as_list() const;
  const Map& as_map() const;

  // The value at a dotted path such as "model.hidden.0". find() gives nullptr if there is none,
  // and at() throws a UsageError.
  const Value* find(std::string_view path) const;
  const Value& at(std::string_view path) const;
  // Sets the value at a dotted path, and makes the maps that lead to it.
  void set(std::string_view path, Value value);
  void erase(std::string_view path);

  // As Python's str() prints it.
  std::string text() const;
  // "conf/train.yaml:3:5" or "override 'lr=0.1'"; empty for a value that code made.
  std::string origin() const;

  bool operator==(const Value& other) const;
};

}  // namespace xrun::config
