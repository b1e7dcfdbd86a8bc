#pragma once

#include <cstdlib>
#include <string>

namespace xrun {

// A variable that is empty counts as unset.
inline std::string environment_variable(const char* name, const std::string& otherwise = "") {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

}  // namespace xrun
