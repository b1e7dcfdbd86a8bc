#pragma once

#include <map>
#include <string>
#include <vector>

#include "web/http.hpp"
#include "web/shared_database.hpp"

namespace xrun::web {

// What the page asks about many runs at once. Any thread may call.
class ListsApi {
 public:
  explicit ListsApi(SharedDatabase& shared) : shared_(shared) {}

  Response overview(const Request& request);
  Response keys(const Request& request);
  Response runs(const Request& request);
  Response values(const Request& request);

 private:
  std::vector<results::Column> varying_keys(results::RunDatabase& database,
                                            const results::SweepSummary& sweep,
                                            std::span<const results::RunValues> page);

  SharedDatabase& shared_;
  // For each sweep: how many runs it had, and the keys that differed between them. Only the thread
  // whose turn it is with the database uses it.
  std::map<std::string, std::pair<int, std::vector<results::Column>>> varying_;
};

}  // namespace xrun::web
