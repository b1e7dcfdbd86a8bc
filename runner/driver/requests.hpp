#pragma once

#include <functional>
#include <string>

#include "xrun/job/layout.hpp"

// How a command asks a sweep's driver to do something: through a file, which the driver removes
// when it has acted.
namespace xrun::runner {

struct Request {
  std::string action;  // "cancel", "kill" or "resume"
  int job = -1;        // -1: the whole sweep
  int trials = 0;      // with "resume", a search's new number of trials
};

// Returns the request's file.
Path send_request(const job::SweepDir& dir, const Request& request);
bool has_requests(const job::SweepDir& dir);
// Oldest first.
void serve_requests(const job::SweepDir& dir, const std::function<void(const Request&)>& serve);

}  // namespace xrun::runner
