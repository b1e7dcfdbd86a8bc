#pragma once

#include <charconv>
#include <string>
#include <vector>

#include "web/http.hpp"
#include "xrun/error.hpp"

// The fields of a request's query. One that is missing is empty.
namespace xrun::web {

inline std::vector<std::string> list_field(const Request& request, const std::string& name) {
  std::vector<std::string> values;
  for (auto [at, end] = request.fields.equal_range(name); at != end; ++at)
    values.push_back(at->second);
  return values;
}

inline std::string text_field(const Request& request, const std::string& name) {
  const auto found = request.fields.find(name);
  return found == request.fields.end() ? "" : found->second;
}

template <typename Number>
Number number_field(const Request& request, const std::string& name, Number otherwise) {
  const std::string text = text_field(request, name);
  if (text.empty()) return otherwise;
  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size())
    throw UsageError("'" + name + "' must be a whole number in range, not '" + text + "'");
  return number;
}

}  // namespace xrun::web
