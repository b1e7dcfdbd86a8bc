#pragma once

#include <functional>

#include "base/reaper.hpp"
#include "node/messages.hpp"

namespace xrun::node {

struct ProgramHandlers {
  std::function<void(pid_t)> on_running;
  std::function<void(ExitStatus)> on_exit;
  std::function<void()> on_gone;  // none of its descendants is left either
};

// A rank's program as a child of this process, which also ends and reaps its descendants.
class ChildProgram {
 public:
  ChildProgram(EventLoop& loop, Seconds grace, ProgramHandlers handlers)
      : reaper_(loop), grace_(grace), handlers_(std::move(handlers)) {}

  // Throws an Error if the program cannot be started.
  void start(const ProcessOptions& options);
  // Takes over a child that this process has had since before its exec.
  void adopt(pid_t child);
  void stop(message::Stop::How how);

 private:
  void end(ExitStatus status);

  Reaper reaper_;
  Seconds grace_;
  ProgramHandlers handlers_;
  pid_t pid_ = 0;  // 0 unless it runs
  pid_t signalled_group_ = 0;
  bool is_stopping_ = false;
};

// Some schedulers signal every process. The supervisor gets these signals too, and decides.
void leave_signals_to_supervisor();

}  // namespace xrun::node
