#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace xrun::config {

// Where a value was written: a place in a file, or an override.
struct Origin {
  std::shared_ptr<const std::string> source;  // null for a value that code made
  int line = 0;                               // from 1; 0 if the source is no file
  int column = 0;

  std::string text() const;
  // Throws a UsageError that starts with the place.
  [[noreturn]] void fail(std::string_view message) const;
};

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
  template <std::integral Integer>
  Value(Integer value) : Value(integer(std::to_string(value))) {}
  Value(double value);
  Value(const char* value);
  Value(std::string value);
  explicit Value(List items);
  explicit Value(Map entries);
  // An integer of any size, from decimal digits with an optional sign.
  static Value integer(std::string_view digits);

  Kind kind() const;
  bool is_null() const;
  bool is_bool() const { return kind() == Kind::boolean; }
  bool is_int() const { return kind() == Kind::integer; }
  bool is_real() const { return kind() == Kind::real; }
  bool is_number() const { return is_int() || is_real(); }
  bool is_string() const { return kind() == Kind::string; }
  bool is_list() const { return kind() == Kind::list; }
  bool is_map() const { return kind() == Kind::map; }
  bool is_container() const { return is_list() || is_map(); }
  bool is_big_int() const;        // an integer that as_int() refuses; text() has its digits
  bool is_missing() const;        // `???`
  bool is_interpolation() const;  // a string that holds `${`

  // Each throws a UsageError that names origin() if the value has another type.
  bool as_bool() const;
  std::int64_t as_int() const;
  double as_double() const;  // takes integers too
  const std::string& as_string() const;
  const List& as_list() const;
  const Map& as_map() const;
  // For changes in place. Stop using the reference before the value is next copied.
  List& edit_list();
  Map& edit_map();

  // A map's entry or a list's item, by the text of its key or index; nullptr if there is none.
  // Dots in `key` are ordinary characters.
  const Value* child(std::string_view key) const;
  Value* edit_child(std::string_view key);
  // Sets a map's entry. A new one goes last.
  Value& put(const Value& key, Value value);
  void erase_child(std::string_view key);

  // The value at a dotted path such as "model.hidden.0". find() gives nullptr if there is none,
  // and at() throws a UsageError.
  const Value* find(std::string_view path) const;
  const Value& at(std::string_view path) const;
  // Sets the value at a dotted path, and makes the maps that lead to it.
  void set(std::string_view path, Value value);
  void erase(std::string_view path);

  // The text of a map's keys; empty for any other value.
  std::vector<std::string> keys() const;

  // As Python's str() prints it.
  std::string text() const;
  // As Python's repr() prints it.
  std::string repr() const;
  // For messages: "the string 'x'", "a list".
  std::string describe() const;

  // "conf/train.yaml:3:5" or "override 'lr=0.1'"; empty for a value that code made.
  std::string origin() const;
  const Origin& place() const { return place_; }
  Value with_place(Origin place) const;

  // The same types, values and key order. NaN equals NaN, and origins do not count.
  bool operator==(const Value& other) const;

 private:
  using Text = std::shared_ptr<const std::string>;
  struct BigInteger {
    Text digits;
  };

  [[noreturn]] void fail_as(std::string_view expected) const;

  std::variant<std::monostate, bool, std::int64_t, double, Text, std::shared_ptr<List>,
               std::shared_ptr<Map>, BigInteger>
      data_;
  Origin place_;
};

}  // namespace xrun::config
