#pragma once

#include <functional>

#include "xrun/event_loop.hpp"

namespace xrun::node {

// The time and the timers of an event loop. A test puts a clock of its own in their place.
struct Clock {
  using Timer = std::function<EventLoop::Watch(Seconds, EventLoop::Callback)>;

  static Seconds steady_time() { return std::chrono::steady_clock::now().time_since_epoch(); }
  static Clock of(EventLoop& loop) {
    return {std::bind_front(&EventLoop::after, &loop), std::bind_front(&EventLoop::every, &loop)};
  }

  Timer after;
  Timer every;
  std::function<Seconds()> now = steady_time;
};

}  // namespace xrun::node
