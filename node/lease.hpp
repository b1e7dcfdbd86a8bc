#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "base/files.hpp"
#include "xrun/event_loop.hpp"
#include "xrun/job/layout.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::node {

// Tells from a job's lease file whether an attempt is alive.
//
// Under one kernel a lock tells: the coordinator and the workers each hold a share of it. Locks may
// not reach other machines, so the holder also keeps changing the file, and a lease that this
// observer has not seen change for a while has lapsed.
class LeaseObserver {
 public:
  explicit LeaseObserver(const job::JobDir& dir) : path_(dir.lease()) {}

  bool holder_is_dead();
  Seconds unchanged_for() const { return std::chrono::steady_clock::now() - changed_; }

 private:
  Path path_;
  std::string seen_;
  std::chrono::steady_clock::time_point changed_ = std::chrono::steady_clock::now();
};

// The right to run attempts in a job's directory.
class Lease {
 public:
  struct Handlers {
    EventLoop::Callback on_acquired;
    // The earlier attempt did not end in time, or a later one has taken over.
    std::function<void(const std::string& why)> on_denied;
  };

  // Starts to acquire it. Handlers are called from the loop.
  Lease(EventLoop& loop, const job::JobSpec& spec, Handlers handlers);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  // A worker's share, held until the descriptor is closed.
  static Fd share(const job::JobDir& dir);

 private:
  using Clock = std::chrono::steady_clock;

  void try_to_acquire();
  void renew();
  void write();

  EventLoop& loop_;
  const job::JobSpec& spec_;
  Handlers handlers_;
  Path path_;
  Fd file_;
  bool held_ = false;
  std::string content_;  // as last written
  LeaseObserver earlier_;
  Clock::time_point asked_ = Clock::now();
  EventLoop::Watch timer_;
};

}  // namespace xrun::node
