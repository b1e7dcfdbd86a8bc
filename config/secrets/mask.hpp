#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "config/secrets/names.hpp"

namespace xrun::config {

inline constexpr const char* mask_text = "***";

// Keeps secrets out of messages. It knows the values of this process's secret variables, and the
// forms of other secrets.
class Mask {
 public:
  // `variables` are secrets whatever their names.
  explicit Mask(const std::set<std::string>& variables = {});

  std::string apply(std::string text, TextKind kind = TextKind::plain) const;
  // Masks the known values alone, and so keeps the form of JSON.
  std::string without_values(std::string text) const;
  // Whether the text holds the value of a secret variable.
  bool knows_part_of(std::string_view text) const;
  std::size_t longest_value() const { return values_.empty() ? 0 : values_.front().size(); }

 private:
  std::vector<std::string> values_;  // the longest first
};

}  // namespace xrun::config
