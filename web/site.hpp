#pragma once

#include <atomic>
#include <string>

#include "base/files.hpp"
#include "web/curve_cache.hpp"
#include "web/lists_api.hpp"
#include "web/shared_database.hpp"

namespace xrun::web {

// Decides who may ask, and what answers. Any thread may call.
class Site {
 public:
  explicit Site(Path root) : database_(std::move(root)) {}

  // Each request must carry it as the field `token`. A cookie would not do: browsers send those to
  // every port of a host, and so to other users' servers.
  const std::string& token() const { return token_; }
  // Never throws.
  Response answer(const Request& request);
  // Whether the token was shown since the last call.
  bool was_visited() { return visited_.exchange(false); }

 private:
  Response route(const Request& request);

  SharedDatabase database_;
  ListsApi lists_{database_};
  CurveCache curves_;
  std::string token_ = random_hex(32);
  std::atomic<bool> visited_ = false;
};

}  // namespace xrun::web
