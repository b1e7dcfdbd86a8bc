#pragma once

#include <functional>
#include <vector>

#include "base/reaper.hpp"
#include "node/messages.hpp"

namespace xrun::node {

// Samples what a supervisor's ranks use, for as long as it exists. A child takes each sample, so
// that neither NVML's memory nor a slow driver burdens the supervisor.
class Meter {
 public:
  struct Handlers {
    std::function<std::vector<pid_t>()> programs;
    std::function<void(const message::Usage&)> on_sample;
  };

  // The ranks have the first `gpus` of the GPUs that this process sees.
  Meter(EventLoop& loop, Reaper& reaper, int gpus, Handlers handlers);

 private:
  void sample();
  void take(const ExitStatus& child);

  EventLoop& loop_;
  Reaper& reaper_;
  int gpus_;
  Handlers handlers_;
  Fd answer_;
  Seconds last_time_;
  double last_cpu_seconds_ = 0;
  std::shared_ptr<void> alive_ = std::make_shared<char>();
  EventLoop::Watch timer_;
};

}  // namespace xrun::node
