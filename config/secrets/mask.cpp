#include "config/secrets/mask.hpp"

#include <algorithm>
#include <functional>

#include "base/process.hpp"
#include "base/text.hpp"
#include "config/secrets/names.hpp"

namespace xrun::config {

Mask::Mask(const std::set<std::string>& variables) {
  for (const auto& [name, value] : current_environment()) {
    const bool is_in_use = variables.contains(name) || name.starts_with(hidden_prefix);
    // A short value is also a part of many harmless words.
    const std::size_t shortest = is_in_use ? 4 : 8;
    if (value.size() < shortest) continue;
    if (is_in_use || is_secret_variable(name, value)) values_.push_back(value);
    for (const SecretSpan& span : find_secrets(value)) {
      if (span.size >= shortest) values_.push_back(value.substr(span.start, span.size));
    }
  }
  std::ranges::sort(values_, std::greater(), &std::string::size);
}

std::string Mask::without_values(std::string text) const {
  for (const std::string& value : values_) text = replace_all(text, value, mask_text);
  return text;
}

std::string Mask::apply(std::string text, TextKind kind) const {
  text = without_values(std::move(text));
  std::string masked;
  std::size_t done = 0;
  for (const SecretSpan& span : find_secrets(text, kind)) {
    masked.append(text, done, span.start - done).append(mask_text);
    done = span.start + span.size;
  }
  return masked.append(text, done);
}

bool Mask::knows_part_of(std::string_view text) const {
  return std::ranges::any_of(values_, std::bind_front(contains, text));
}

}  // namespace xrun::config
