#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "xrun/config/value.hpp"

namespace xrun::config {

// A parsed interpolation, or what is left of one once all that is known has been filled in.
struct Expression {
  enum class Kind {
    constant,
    text,       // the parts, joined into a string
    reference,  // the parts, joined into a key
    call,       // a resolver's name, then its arguments
    list,
    map,  // keys and values in turn
  };

  Kind kind = Kind::constant;
  Value value;  // of a constant; the other kinds use only its origin
  std::vector<Expression> parts;

  static Expression constant(Value value) { return {Kind::constant, std::move(value), {}}; }
  static Expression call(const std::string& name, std::vector<Expression> arguments);
  // Turns a container into a list or map expression whose parts are constants.
  static Expression unfolded(const Value& container);
  bool is_constant() const { return kind == Kind::constant; }

  // Adds a part to a text or a reference.
  void append(Expression part);
  // A text, list or map of constants becomes one constant.
  Expression folded() &&;
};

// xrun's own resolver for frozen values: `${xrun.pick:VALUE}` is VALUE, and
// `${xrun.pick:VALUE,PATH}` is a part of it. Here alone, a map's keys may be quoted.
inline constexpr const char* pick_resolver = "xrun.pick";

// OmegaConf's grammar for a string in a config, and for one argument of a resolver.
Expression parse_interpolation(std::string_view text, const Origin& place);
Expression parse_resolver_argument(std::string_view text, const Origin& place);
// Returns `value` with `change(member)` in place of each item of a list, or each value of a map.
Value map_members(Value value, const std::function<Value(const Value&)>& change);
bool holds_interpolation(const Value& tree);
// Calls `visit` with each string that holds an interpolation.
void for_each_interpolation(const Value& tree, const std::function<void(const Value&)>& visit);
// Returns `tree` with `change(value)` in place of each such string.
Value map_interpolations(const Value& tree, const std::function<Value(const Value&)>& change);
// Refuses a tree that holds a malformed interpolation.
void check_interpolations(const Value& tree);

// The value whose strings parse back to `expression`.
Value frozen_value(const Expression& expression);
// Like frozen_value(), but does not escape a constant's `${`.
Value displayed_value(const Expression& expression);

}  // namespace xrun::config
