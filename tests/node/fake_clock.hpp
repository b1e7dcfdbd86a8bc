#pragma once

#include <map>
#include <memory>

#include "node/clock.hpp"

namespace xrun::node {

// A clock whose time passes only in advance().
class FakeClock {
 public:
  Clock clock() {
    return {[this](Seconds delay, EventLoop::Callback call) {
              return add(delay, std::move(call), false);
            },
            [this](Seconds delay, EventLoop::Callback call) {
              return add(delay, std::move(call), true);
            },
            [this] { return now_; }};
  }

  // Calls the timers that become due, in order.
  void advance(double seconds) {
    const Seconds end = now_ + Seconds(seconds);
    while (!due_.empty() && due_.begin()->first <= end) {
      const auto next = due_.extract(due_.begin());
      now_ = next.key();
      const std::shared_ptr<Timer> timer = next.mapped().lock();
      if (!timer) continue;
      if (timer->repeats) due_.emplace(now_ + timer->delay, timer);
      timer->callback();
    }
    now_ = end;
  }

 private:
  struct Timer {
    Seconds delay;
    EventLoop::Callback callback;
    bool repeats;
  };

  EventLoop::Watch add(Seconds delay, EventLoop::Callback callback, bool repeats) {
    auto timer = std::make_shared<Timer>(Timer{delay, std::move(callback), repeats});
    due_.emplace(now_ + delay, timer);
    return timer;
  }

  Seconds now_{1000};
  std::multimap<Seconds, std::weak_ptr<Timer>> due_;
};

}  // namespace xrun::node
