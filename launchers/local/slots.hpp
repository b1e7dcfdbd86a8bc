#pragma once

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "base/environment.hpp"
#include "base/host.hpp"
#include "base/text.hpp"
#include "launchers/gpus.hpp"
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
    std::vector<std::string> gpus;  // their names
  };

  // `on_freed` is called when a reservation of any command may have ended.
  Slots(EventLoop& loop, EventLoop::Callback on_freed)
      : loop_(loop), on_freed_(std::move(on_freed)), path_(slots_file()), cores_(usable_cores()) {}

  // All that a node of the job needs, or nothing. A job that wants more cores than there are gets
  // all of them.
  std::optional<Reservation> try_reserve(const job::Resources& wanted) {
    if (!next_) next_ = open_file(path_, O_RDWR | O_CREAT, 0600);
    // Commands reserve one at a time, or two could each take half of what both need.
    ::flock(next_.get(), LOCK_EX);
    Reservation reservation;
    obstacle_ = "another xrun command holds the cores or GPUs";
    const std::int64_t cores =
        std::int64_t{wanted.procs_per_node} * wanted.cpus_per_proc.value_or(1);
    const bool reserved = lock_cores(static_cast<int>(std::min(cores, std::ssize(cores_)))) &&
                          lock_gpus(wanted, reservation.gpus);
    if (!reserved) try_lock(next_, Lock::none);
    ::flock(next_.get(), LOCK_UN);
    if (!reserved) {
      if (!notified_) watch_for_releases();
      return std::nullopt;
    }
    reservation.locks = std::move(next_);
    return reservation;
  }

  // Says why the last try_reserve() got nothing.
  const std::string& obstacle() const { return obstacle_; }

 private:
  static constexpr Seconds recently{3};
  static constexpr Seconds just_now{0.1};
  static constexpr int gpu_parts = 1000;
  static constexpr off_t first_gpu_byte = 1 << 16;  // after the cores

  static Path slots_file() {
    Path file = environment_variable("XRUN_SLOTS");
    if (file.empty()) file = private_local_dir() / "slots";
    // A job that runs xrun itself must not wait for the cores that it holds.
    if (const std::string run = environment_variable("XRUN_RUN_ID"); !run.empty())
      file += "." + run;
    return file;
  }

  bool lock_cores(int count) {
    for (const int core : cores_) {
      if (count > 0 && try_lock(next_, Lock::exclusive, core, 1)) --count;
    }
    return count == 0;
  }

  bool lock_gpus(const job::Resources& wanted, std::vector<std::string>& names) {
    constexpr double hardly_used = 0.1;
    const int count = wanted.gpus_per_node();
    if (count == 0) return true;
    std::vector<Gpu> gpus = visible_gpus();
    if (wanted.gpus_per_proc >= 1) {
      std::ranges::stable_partition(
          gpus, [this](const Gpu& gpu) { return memory_in_use(gpu, recently) < hardly_used; });
    }
    int ranks_left = wanted.procs_per_node;
    for (const Gpu& gpu : gpus) {
      const int ranks = std::min(ranks_left, wanted.ranks_per_gpu());
      const double share = wanted.gpus_per_proc < 1 ? ranks * wanted.gpus_per_proc : 1;
      if (!lock_share_of_gpu(gpu, share)) continue;
      names.push_back(gpu.name);
      ranks_left -= ranks;
      if (std::ssize(names) == count) return true;
    }
    return false;
  }

  bool lock_share_of_gpu(const Gpu& gpu, double share) {
    const off_t start =
        first_gpu_byte + (std::stol(digest(gpu.uuid).substr(6), nullptr, 16) * gpu_parts);
    int parts = static_cast<int>(std::floor(share * gpu_parts + 1e-6));
    if (try_lock(next_, Lock::exclusive, start, gpu_parts)) {
      // No job of this user's has any of it, so whatever fills it is something else.
      if (is_filled(gpu, share)) parts = 0;
      if (parts < gpu_parts) try_lock(next_, Lock::none, start + parts, gpu_parts - parts);
      return parts > 0;
    }
    if (parts == gpu_parts) return false;
    for (int part = 0; part < gpu_parts && parts > 0; ++part) {
      if (try_lock(next_, Lock::exclusive, start + part, 1)) --parts;
    }
    if (parts > 0) try_lock(next_, Lock::none, start, gpu_parts);
    return parts == 0;
  }

  // A job needs half of its share of the memory to be free. An old answer may show a job that has
  // ended since.
  bool is_filled(const Gpu& gpu, double share) {
    const double most = 1 - (share / 2);
    if (memory_in_use(gpu, recently) <= most || memory_in_use(gpu, just_now) <= most) return false;
    obstacle_ = fmt::format(
        "a process outside your jobs fills GPU {}; a smaller launcher.gpus_per_proc would share it",
        gpu.name);
    gpu_recheck_ = loop_.after(recently, on_freed_);
    return true;
  }

  double memory_in_use(const Gpu& gpu, Seconds oldest) {
    if (std::chrono::steady_clock::now() - asked_ > oldest) {
      memory_in_use_ = gpu_memory_in_use();
      asked_ = std::chrono::steady_clock::now();
    }
    return memory_in_use_[gpu.uuid];
  }

  void watch_for_releases() {
    notifications_ = Fd(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
    if (::inotify_add_watch(notifications_.get(), path_.c_str(), IN_CLOSE_WRITE) < 0) {
      notified_ = loop_.every(Seconds(0.2), on_freed_);  // the user has used up their watches
      return;
    }
    notified_ = loop_.on_readable(notifications_.get(), [this] {
      std::array<char, 4096> ignored;
      std::ignore = ::read(notifications_.get(), ignored.data(), ignored.size());
      // The kernel tells of a close just before it drops the locks.
      recheck_ = loop_.after(Seconds(0.25), on_freed_);
      on_freed_();
    });
    recheck_ = loop_.after(Seconds(0), on_freed_);  // a release may have come before the watch
  }

  EventLoop& loop_;
  EventLoop::Callback on_freed_;
  Path path_;
  std::vector<int> cores_;
  Fd next_;  // kept after a failed try, since closing it would wake all who wait
  Fd notifications_;
  EventLoop::Watch notified_;
  EventLoop::Watch recheck_;
  EventLoop::Watch gpu_recheck_;
  std::string obstacle_;
  std::map<std::string, double> memory_in_use_;  // by UUID
  std::chrono::steady_clock::time_point asked_;
};

}  // namespace xrun::launchers
