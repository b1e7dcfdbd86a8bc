#include "launchers/local/slots.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>

#include "base/environment.hpp"
#include "base/host.hpp"
#include "base/process.hpp"
#include "launchers/gpus.hpp"

namespace xrun::launchers {
namespace {

constexpr int gpu_parts = 1000;
constexpr off_t first_gpu_byte = 1 << 16;  // after the cores

Path slots_file() {
  Path file = environment_variable("XRUN_SLOTS");
  if (file.empty()) file = private_local_dir() / "slots";
  // A job that runs xrun itself must not wait for the cores that it holds.
  if (const std::string run = environment_variable("XRUN_RUN_ID"); !run.empty()) file += "." + run;
  return file;
}

}  // namespace

int jobs_that_fit(const job::Resources& wanted) {
  const double cores = wanted.procs_per_node * std::max(1, wanted.cpus_per_proc.value_or(1));
  double jobs = static_cast<double>(usable_cores().size()) / cores;
  if (wanted.gpus_per_proc > 0) {
    const double share = wanted.gpus_per_proc * wanted.procs_per_node;
    const auto gpus = static_cast<double>(visible_gpus().size());
    jobs = std::min(
        jobs, share < 1 ? gpus * std::floor((1 / share) + 1e-9) : gpus / wanted.gpus_per_node());
  }
  return std::max(1, static_cast<int>(jobs));
}

Slots::Slots(EventLoop& loop, EventLoop::Callback on_freed)
    : loop_(loop), on_freed_(std::move(on_freed)), path_(slots_file()), cores_(usable_cores()) {}

std::optional<Slots::Reservation> Slots::try_reserve(const job::Resources& wanted) {
  if (!next_) next_ = open_file(path_, O_RDWR | O_CREAT, 0600);
  // Commands reserve one at a time, or two could each take half of what both need.
  ::flock(next_.get(), LOCK_EX);
  Reservation reservation;
  const std::int64_t cores = std::int64_t{wanted.procs_per_node} * wanted.cpus_per_proc.value_or(1);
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

bool Slots::lock_cores(int count) {
  for (const int core : cores_) {
    if (count > 0 && try_lock(next_, Lock::exclusive, core, 1)) --count;
  }
  return count == 0;
}

bool Slots::lock_gpus(const job::Resources& wanted, std::vector<std::string>& names) {
  const int count = wanted.gpus_per_node();
  if (count == 0) return true;
  int ranks_left = wanted.procs_per_node;
  for (const Gpu& gpu : visible_gpus()) {
    const int ranks = std::min(ranks_left, wanted.ranks_per_gpu());
    const double share = wanted.gpus_per_proc < 1 ? ranks * wanted.gpus_per_proc : 1;
    if (!lock_share_of_gpu(gpu.number, static_cast<int>(std::floor(share * gpu_parts + 1e-6))))
      continue;
    names.push_back(gpu.name);
    ranks_left -= ranks;
    if (std::ssize(names) == count) return true;
  }
  return false;
}

bool Slots::lock_share_of_gpu(int number, int parts) {
  const off_t start = first_gpu_byte + (off_t{number} * gpu_parts);
  if (try_lock(next_, Lock::exclusive, start, parts)) return true;
  if (parts == gpu_parts) return false;
  for (int part = 0; part < gpu_parts && parts > 0; ++part) {
    if (try_lock(next_, Lock::exclusive, start + part, 1)) --parts;
  }
  if (parts > 0) try_lock(next_, Lock::none, start, gpu_parts);
  return parts == 0;
}

void Slots::watch_for_releases() {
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

}  // namespace xrun::launchers
