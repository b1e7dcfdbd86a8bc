#pragma once

#include "web/http.hpp"
#include "web/shared_database.hpp"

// What the page asks about the files of the one run that a request names. Any thread may call.
namespace xrun::web {

Response answer_folder(SharedDatabase& shared, const Request& request);
Response answer_file(SharedDatabase& shared, const Request& request);
// At most `limit` bytes of a file: those after `from`, or else its last. X-Offset says which.
Response answer_tail(SharedDatabase& shared, const Request& request);

}  // namespace xrun::web
