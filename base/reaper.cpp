#include "base/reaper.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "base/host.hpp"

namespace xrun {

Reaper::Reaper(EventLoop& loop)
    : loop_(loop), child_signal_(loop.on_signal(SIGCHLD, [this] { reap(); })) {
  if (::prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) throw_system_error("adopt orphaned processes");
}

pid_t Reaper::spawn(const ProcessOptions& options, std::function<void(ExitStatus)> on_exit,
                    const std::function<int()>& body) {
  const pid_t pid = body ? spawn_copy(options, body) : xrun::spawn(options);
  on_exit_.emplace(pid, std::move(on_exit));
  return pid;
}

void Reaper::adopt(pid_t child, std::function<void(ExitStatus)> on_exit) {
  on_exit_.emplace(child, std::move(on_exit));
  reap();
}

void Reaper::end_all(Seconds grace, EventLoop::Callback on_gone, pid_t told) {
  on_gone_ = std::move(on_gone);
  siginfo_t ignored{};
  if (::waitid(P_ALL, 0, &ignored, WEXITED | WNOHANG | WNOWAIT) != 0) {
    reap();
    return;
  }
  for (const pid_t pid : descendants()) {
    if (::getpgid(pid) == told) continue;
    ::kill(pid, SIGTERM);
    ::kill(pid, SIGCONT);
  }
  kill_all_after(grace);
}

void Reaper::kill_all_after(Seconds delay) {
  const auto time = std::chrono::steady_clock::now() + delay;
  if (kill_timer_ && kill_time_ <= time) return;
  kill_time_ = time;
  kill_timer_ = loop_.after(delay, [this] { kill_all(); });
}

void Reaper::kill_all() {
  for (const pid_t pid : descendants()) ::kill(pid, SIGKILL);
  // One of them may have forked since the list was made.
  kill_timer_ = loop_.after(Seconds(0.1), [this] { kill_all(); });
}

void Reaper::reap() {
  int status = 0;
  pid_t pid = 0;
  for (rusage usage{}; (pid = ::wait4(-1, &status, WNOHANG, &usage)) > 0;) {
    ExitStatus end = ExitStatus::from_wait_status(status);
    for (const timeval& time : {usage.ru_utime, usage.ru_stime})
      end.cpu_seconds += static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
    end.peak_memory = static_cast<double>(usage.ru_maxrss) * 1024;
    if (const auto child = on_exit_.extract(pid)) child.mapped()(end);
  }
  if (pid == 0) return;  // children remain
  kill_timer_.reset();
  if (on_gone_) std::exchange(on_gone_, nullptr)();
}

}  // namespace xrun
