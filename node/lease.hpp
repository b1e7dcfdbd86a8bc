#pragma once

#include <functional>
#include <string>

#include "base/files.hpp"
#include "node/clock.hpp"
#include "xrun/job/layout.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::node {

// Tells from a job's lease file whether an attempt is alive.
//
// Under one kernel a lock shows it: the coordinator and the workers each hold a share of it. Locks
// may not reach other machines, so the holder also keeps changing the file, and a lease that this
// observer has not seen change for a while has lapsed.
class LeaseObserver {
 public:
  explicit LeaseObserver(const job::JobDir& dir, std::function<Seconds()> now = Clock::steady_time)
      : path_(dir.lease()), now_(std::move(now)) {}

  bool holder_is_dead();
  Seconds unchanged_for() const { return now_() - changed_; }

 private:
  Path path_;
  std::function<Seconds()> now_;
  std::string seen_;
  Seconds changed_ = now_();
};

// The right to run attempts in a job's directory.
class Lease {
 public:
  struct Handlers {
    EventLoop::Callback on_acquired;
    // The earlier attempt did not end in time, or a later one has taken over.
    std::function<void(const std::string& why)> on_denied;
  };

  // Starts to acquire the lease. Only the clock's timers call the handlers.
  Lease(const Clock& clock, const job::JobSpec& spec, Handlers handlers);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  // Takes a worker's share of the lock, which lasts until the descriptor is closed.
  static Fd share(const job::JobDir& dir);

 private:
  void try_to_acquire();
  void renew();
  void write();

  const Clock& clock_;
  const job::JobSpec& spec_;
  Handlers handlers_;
  Path path_;
  Fd file_;
  bool held_ = false;
  std::string content_;  // as last written
  LeaseObserver earlier_;
  Seconds asked_ = clock_.now();
  EventLoop::Watch timer_;
};

}  // namespace xrun::node
