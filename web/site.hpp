#pragma once

#include <atomic>
#include <string>

#include "base/files.hpp"
#include "web/api.hpp"

namespace xrun::web {

// Checks that a request is allowed, and routes it. Any thread may call.
class Site {
 public:
  explicit Site(Path root) : api_(std::move(root)) {}

  // Each request must carry it as the field `token`. A cookie would not do: browsers send those to
  // every port of a host, and so to other users' servers.
  const std::string& token() const { return token_; }
  // Never throws.
  Response answer(const Request& request);
  // Says whether a request has carried the token since the last call.
  bool was_visited() { return visited_.exchange(false); }

 private:
  Response route(const Request& request);

  Api api_;
  std::string token_ = random_hex(32);
  std::atomic<bool> visited_ = false;
};

}  // namespace xrun::web
