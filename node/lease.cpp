#include "node/lease.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <tuple>

#include "base/files.hpp"
#include "base/host.hpp"
#include "xrun/error.hpp"

namespace xrun::node {
namespace {

constexpr Seconds lease_renewal{5};
constexpr Seconds lease_term{30};

}  // namespace

bool LeaseObserver::holder_is_dead() {
  if (std::string content = read_file(path_).value_or(""); content != seen_) {
    seen_ = std::move(content);
    changed_ = now_();
  }
  if (!seen_.empty() && !seen_.starts_with(boot_id())) return unchanged_for() > lease_term;
  return !is_locked(path_);
}

Lease::Lease(const Clock& clock, const job::JobSpec& spec, Handlers handlers)
    : clock_(clock),
      spec_(spec),
      handlers_(std::move(handlers)),
      path_(job::JobDir{spec.dir}.lease()),
      file_(open_file(path_, O_RDWR | O_CREAT)),
      earlier_(job::JobDir{spec.dir}, clock.now),
      timer_(clock.after(Seconds(0), [this] { try_to_acquire(); })) {}

Lease::~Lease() {
  // An empty file tells other machines that they need not wait.
  if (held_) std::ignore = ::ftruncate(file_.get(), 0);
}

Fd Lease::share(const job::JobDir& dir) {
  Fd file(::open(dir.lease().c_str(), O_RDONLY | O_CLOEXEC));
  if (file) try_lock(file, Lock::shared);
  return file;
}

void Lease::try_to_acquire() {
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

void Lease::renew() {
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

void Lease::write() {
  // The text has a fixed length, so that it overwrites all of the one before.
  std::string next = fmt::format("{:36.36} {}\n", boot_id(), random_hex(16));
  ::lseek(file_.get(), 0, SEEK_SET);
  write_all(file_, next, path_);
  content_ = std::move(next);
}

}  // namespace xrun::node
