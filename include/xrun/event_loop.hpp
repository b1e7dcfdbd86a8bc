#pragma once

#include <functional>
#include <memory>

#include "xrun/types.hpp"

namespace xrun {

// Calls back, on the thread of run(), when time passes, descriptors are ready or signals come.
// A thin cover on Asio, whose headers are too slow to compile everywhere.
class EventLoop {
 public:
  using Callback = std::function<void()>;
  // The callback stays armed while its Watch is held, which must not be longer than the loop lives.
  // A callback may drop any Watch, its own too.
  using Watch = std::shared_ptr<void>;

  EventLoop();
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;
  ~EventLoop();

  [[nodiscard]] Watch after(Seconds delay, Callback callback);
  [[nodiscard]] Watch every(Seconds interval, Callback callback);
  // Both call back for as long as the descriptor is ready.
  [[nodiscard]] Watch on_readable(int fd, Callback callback);
  [[nodiscard]] Watch on_writable(int fd, Callback callback);
  [[nodiscard]] Watch on_signal(int signal, Callback callback);

  // Runs until `done` holds, which it asks before and after each callback. An exception from a
  // callback comes out here.
  void run_until(const std::function<bool()>& done);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace xrun
