#pragma once

#include <gmock/gmock.h>

#include <ostream>
#include <string>

#include "xrun/config/yaml.hpp"
#include "xrun/error.hpp"

namespace xrun::config {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

inline std::ostream& operator<<(std::ostream& stream, const Value& value) {
  return stream << value.repr();
}

inline Value yaml(std::string_view text) { return parse_yaml(text, "test.yaml"); }

// The message of the UsageError that `action` throws.
template <class Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const UsageError& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace xrun::config
