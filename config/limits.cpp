#include "config/limits.hpp"

#include <fmt/format.h>

namespace xrun::config {

Nesting::Nesting(int& depth, const Origin& place) : depth_(depth) {
  if (depth >= max_depth) {
    place.fail(fmt::format("this is nested more than {} levels deep. Flatten it.", max_depth));
  }
  ++depth_;
}

void SizeBudget::spend(const Value& value, const Origin& place, int depth) {
  const Nesting nesting(depth, place);
  if (value.is_string() || value.is_big_int()) {
    bytes_ += value.is_string() ? value.as_string().size() : value.text().size();
  }
  ++values_;
  if (is_exceeded()) {
    place.fail(
        fmt::format("the config expands to more than {} values or {} MiB of text. Look for aliases "
                    "or interpolations that repeat one another.",
                    max_values, max_text_bytes >> 20));
  }
  if (value.is_list()) {
    for (const Value& item : value.as_list()) spend(item, place, depth);
  } else if (value.is_map()) {
    for (const auto& [key, item] : value.as_map()) {
      if (key.is_string()) bytes_ += key.as_string().size();
      spend(item, place, depth);
    }
  }
}

}  // namespace xrun::config
