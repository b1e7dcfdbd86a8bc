#pragma once

#include <functional>
#include <map>

#include "base/process.hpp"
#include "xrun/event_loop.hpp"

namespace xrun {

// Makes this process the heir of all its orphaned descendants, and reaps every child. A process
// has one at most.
class Reaper {
 public:
  explicit Reaper(EventLoop& loop);

  // Starts a program or, if there is a `body`, a copy of this process as spawn_copy() does.
  pid_t spawn(const ProcessOptions& options, std::function<void(ExitStatus)> on_exit,
              const std::function<int()>& body = nullptr);
  // Waits for a child that was there before this object. If it has ended, `on_exit` runs at once.
  void adopt(pid_t child, std::function<void(ExitStatus)> on_exit);

  // Sends SIGTERM to whatever is left and SIGKILL after `grace`, and calls `on_gone` when no
  // descendant remains: at once, if there is none. `told` is a process group that has had its
  // SIGTERM, and may be saving its work.
  void end_all(Seconds grace, EventLoop::Callback on_gone, pid_t told = 0);
  // Sends SIGKILL after `delay`, unless all are gone by then or an earlier one is due.
  void kill_all_after(Seconds delay);

 private:
  void reap();
  void kill_all();

  EventLoop& loop_;
  std::map<pid_t, std::function<void(ExitStatus)>> on_exit_;
  EventLoop::Callback on_gone_;
  EventLoop::Watch child_signal_;
  EventLoop::Watch kill_timer_;
  std::chrono::time_point<std::chrono::steady_clock, Seconds> kill_time_;
};

}  // namespace xrun
