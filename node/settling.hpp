#pragma once

#include <functional>
#include <string>

#include "node/rank_files.hpp"
#include "xrun/event_loop.hpp"
#include "xrun/job/events.hpp"
#include "xrun/job/spec.hpp"

// python/bridge/_xrun/settling.py resolves a script's config on rank 0. This is the worker's side.
namespace xrun::node {

// Turns the bridge's report into what may be stored, which has no secret. Throws a UsageError.
job::SettledConfig settle_config(const job::JobSpec& spec, const std::string& report);

// Listens for reports on a rank's pipe.
class SettlingPipe {
 public:
  SettlingPipe(EventLoop& loop, const RankFiles& files,
               std::function<void(const std::string&)> take);

  // Takes what has been written so far.
  void read();

 private:
  Fd pipe_;
  std::function<void(const std::string&)> take_;
  std::string bytes_;
  EventLoop::Watch readable_;
};

}  // namespace xrun::node
