#pragma once

#include "web/curve_cache.hpp"
#include "web/http.hpp"
#include "web/shared_database.hpp"

// What the page asks about the runs that a request names. Any thread may call.
namespace xrun::web {

Response answer_details(SharedDatabase& shared, const Request& request);
Response answer_curves(SharedDatabase& shared, CurveCache& curves, const Request& request);

}  // namespace xrun::web
