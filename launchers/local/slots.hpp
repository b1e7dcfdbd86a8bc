#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "xrun/event_loop.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::launchers {

// The cores and GPUs of this machine, shared among all xrun commands of one user.
//
// Each core, and each thousandth of a GPU, is a byte of one file, and a reservation is a set of
// locks on those bytes. So the kernel frees it when the job's last process ends, however that
// comes about.
class Slots {
 public:
  struct Reservation {
    Fd locks;
    std::vector<std::string> gpus;  // for CUDA_VISIBLE_DEVICES
  };

  // `on_freed` is called when a reservation of any command may have ended.
  Slots(EventLoop& loop, EventLoop::Callback on_freed);

  // All that a node of the job needs, or nothing. A job that wants more cores than there are gets
  // all of them.
  std::optional<Reservation> try_reserve(const job::Resources& wanted);

 private:
  bool lock_cores(int count);
  bool lock_gpus(const job::Resources& wanted, std::vector<std::string>& names);
  bool lock_share_of_gpu(int number, int parts);
  void watch_for_releases();

  EventLoop& loop_;
  EventLoop::Callback on_freed_;
  Path path_;
  std::vector<int> cores_;
  Fd next_;  // kept after a failed try, since closing it would wake all who wait
  Fd notifications_;
  EventLoop::Watch notified_;
  EventLoop::Watch recheck_;
};

// How many such jobs this machine runs at once, when it runs nothing else.
int jobs_that_fit(const job::Resources& wanted);

}  // namespace xrun::launchers
