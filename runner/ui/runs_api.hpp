#pragma once

#include "runner/ui/curve_cache.hpp"
#include "runner/ui/http.hpp"
#include "runner/ui/shared_database.hpp"

// What the page asks about the runs that a request names. Any thread may call.
namespace xrun::runner::ui {

Response answer_details(SharedDatabase& shared, const Request& request);
Response answer_curves(SharedDatabase& shared, CurveCache& curves, const Request& request);

}  // namespace xrun::runner::ui
