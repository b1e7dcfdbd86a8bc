#pragma once

#include <string>
#include <vector>

#include "job/json.hpp"
#include "results/run.hpp"
#include "web/http.hpp"
#include "xrun/config/value.hpp"

// Parts that several answers share. web/src/api.ts describes all answers.
namespace xrun::web {

using job::Json;

Response json_response(const Json& json);
// A number if JavaScript can hold it, and otherwise text.
Json cell_of(const config::Value& value);
Json names_of(const results::Run& run);
// The main ones first.
std::vector<std::string> ranked_metrics(const std::vector<std::string>& names);

}  // namespace xrun::web
