#pragma once

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <functional>
#include <string>
#include <tuple>

#include "base/host.hpp"
#include "node/clock.hpp"
#include "xrun/error.hpp"
#include "xrun/job/layout.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::node {

inline constexpr Seconds lease_renewal{5};
inline constexpr Seconds lease_term{30};

// Tells from a job's lease file whether an attempt is alive.
//
// Under one kernel a lock shows it: the coordinator and the workers each hold a share of it. Locks
// may not reach other machines, so the holder also keeps changing the file, and a lease that this
// observer has not seen change for a while has lapsed.
class LeaseObserver {
 public:
  explicit LeaseObserver(const job::JobDir& dir, std::function<Seconds()> now = Clock::steady_time)
      : path_(dir.lease()), now_(std::move(now)) {}

  bool holder_is_dead() {
    if (std::string content = read_file(path_).value_or(""); content != seen_) {
      seen_ = std::move(content);
      changed_ = now_();
    }
    if (!seen_.empty() && !seen_.starts_with(boot_id())) return unchanged_for() > lease_term;
    return !is_locked(path_);
  }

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
  Lease(const Clock& clock, const job::JobSpec& spec, Handlers handlers)
      : clock_(clock),
        spec_(spec),
        handlers_(std::move(handlers)),
        path_(job::JobDir{spec.dir}.lease()),
        file_(open_file(path_, O_RDWR | O_CREAT)),
        earlier_(job::JobDir{spec.dir}, clock.now),
        timer_(clock.after(Seconds(0), [this] { try_to_acquire(); })) {}

  ~Lease() {
    // An empty file tells other machines that they need not wait.
    if (held_) std::ignore = ::ftruncate(file_.get(), 0);
  }

 private:
  void try_to_acquire() {
    try {
      // If two ask at once, only one gets the lock. The lock of a lapsed lease is ignored.
      held_ = earlier_.holder_is_dead() &&
              (try_lock(file_, Lock::exclusive) || earlier_.unchanged_for() > lease_term);
      if (held_) {
        write();
        try_lock(file_, Lock::shared);
      }
      if (!held_ && clock_.now() - asked_ > lease_term + lease_renewal + spec_.resources.grace) {
        throw Error("an earlier attempt is still running in " + spec_.dir);
      }
    } catch (const Error& error) {
      held_ = false;
      return handlers_.on_denied(error.what());
    }
    if (!held_) {
      timer_ = clock_.after(Seconds(0.1), [this] { try_to_acquire(); });
      return;
    }
    // A local job stays under one kernel, where the lock is enough, so it needs no renewal.
    if (!spec_.is_local()) timer_ = clock_.every(lease_renewal, [this] { renew(); });
    handlers_.on_acquired();
  }

  void renew() {
    try {
      held_ = read_file(path_) == content_;
      if (held_) {
        write();
        ::fdatasync(file_.get());
        return;
      }
    } catch (const Error&) {
      return;  // the file system may be back by the next renewal
    }
    timer_.reset();
    handlers_.on_denied("a later attempt has taken over " + spec_.dir);
  }

  void write() {
    // The text has a fixed length, so that it overwrites all of the one before.
    std::string next = fmt::format("{:36.36} {}\n", boot_id(), random_hex(16));
    ::lseek(file_.get(), 0, SEEK_SET);
    write_all(file_, next, path_);
    content_ = std::move(next);
  }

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
