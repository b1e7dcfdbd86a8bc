#pragma once

#include <string>

#include "job/json.hpp"
#include "results/columns.hpp"
#include "results/run.hpp"
#include "web/http.hpp"

// How values go to the page.
namespace xrun::web {

Response json_response(const job::Json& json);

// Returns a number if JavaScript can hold it, and otherwise text.
job::Json cell_of(const config::Value& value);
using results::literal_of;

job::Json names_of(const results::Run& run);
// Puts the main metrics first.
std::vector<std::string> ranked_metrics(const std::vector<std::string>& names);

}  // namespace xrun::web
