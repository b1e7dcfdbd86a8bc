#pragma once

#include "job/json.hpp"
#include "web/api.hpp"

// These are the parts that several answers of the Api share.
namespace xrun::web {

using job::Json;

Response json_response(const Json& json);
// Returns a number if JavaScript can hold it, and otherwise text.
Json cell_of(const config::Value& value);
Json names_of(const results::Run& run);
// Puts the main metrics first.
std::vector<std::string> ranked_metrics(const std::vector<std::string>& names);

}  // namespace xrun::web
