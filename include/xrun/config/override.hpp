#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "xrun/config/value.hpp"

namespace xrun::config {

// One value of an override.
struct Element {
  Value value;
  std::string text;  // as Hydra prints it, or in quotes where that would not parse back

  static Element of(const Value& value);
};

struct Override;

// The values that a sweep stands for.
struct Space {
  enum class Kind { choice, range, interval, glob, zip };

  Kind kind = Kind::choice;
  std::vector<Element> choices;
  Value start, stop, step;                    // of a range; an interval has no step
  std::vector<std::string> include, exclude;  // of a glob
  std::vector<Override> paired;               // of a zip
  std::vector<std::string> tags;
  bool bare = false;  // written as `a,b`
  bool shuffled = false;
};

// One word of Hydra's override grammar.
struct Override {
  enum class Action { set, add, force_add, remove };

  Action action = Action::set;
  std::string key;  // a dotted path or a group
  std::optional<std::string> package;
  Element element;  // null for a sweep, and for `~key`
  std::optional<Space> sweep;
  std::string line;  // parses again to the same value
  Origin place;

  // "group@package"
  std::string target() const;
  // The text before the `=`.
  std::string left_side() const;
  // Whether the key is `node` or lies under it.
  bool is_under(std::string_view node) const;
};

// Throws a UsageError that points at the fault. `place` is for one that was written in a file.
Override parse_override(const std::string& line, const Origin& place = {});
std::vector<Override> parse_overrides(const std::vector<std::string>& lines);

// The values of a choice or a range, in order and not yet shuffled. More than 100,000 are refused.
std::vector<Element> enumerate(const Space& space);

}  // namespace xrun::config
