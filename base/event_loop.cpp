#include "xrun/event_loop.hpp"

#include <fcntl.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

#include "base/files.hpp"
#include "xrun/error.hpp"

namespace xrun {
namespace {

namespace asio = boost::asio;

// An Asio object that is waited on again and again. Only the Watch owns it, so dropping the Watch
// cancels the wait.
template <typename Source>
struct Waiter {
  Source source;
  EventLoop::Callback callback;
  bool repeats = true;
};

template <typename Source, typename Wait>
void arm(const std::shared_ptr<Waiter<Source>>& waiter, Wait wait) {
  wait(waiter->source, [weak = std::weak_ptr(waiter), wait](auto error, auto... /*signal*/) {
    const auto held = weak.lock();
    if (!held || error) return;
    if (held->repeats) arm(held, wait);
    held->callback();
  });
}

template <typename Source, typename Wait>
EventLoop::Watch watch(std::shared_ptr<Waiter<Source>> waiter, Wait wait) {
  arm(waiter, wait);
  return waiter;
}

EventLoop::Watch watch_time(asio::io_context& io, Seconds delay, EventLoop::Callback callback,
                            bool repeats) {
  const auto ticks = std::chrono::ceil<asio::steady_timer::duration>(std::min(delay, Seconds(1e9)));
  return watch(std::make_shared<Waiter<asio::steady_timer>>(asio::steady_timer(io),
                                                            std::move(callback), repeats),
               [ticks](asio::steady_timer& timer, auto handler) {
                 timer.expires_after(ticks);
                 timer.async_wait(std::move(handler));
               });
}

EventLoop::Watch watch_descriptor(asio::io_context& io, int fd, EventLoop::Callback callback,
                                  asio::posix::descriptor_base::wait_type readiness) {
  using Descriptor = asio::posix::stream_descriptor;
  // A copy, so that a descriptor can be watched twice and closed at any time.
  const int copy = ::fcntl(fd, F_DUPFD_CLOEXEC, 0);
  if (copy < 0) throw_system_error("watch a descriptor");
  // Asio leaves it to close() to take a descriptor out of epoll, which a copy prevents.
  const std::shared_ptr<Waiter<Descriptor>> waiter(
      new Waiter<Descriptor>{Descriptor(io, copy), std::move(callback)},
      [](Waiter<Descriptor>* self) {
        const Fd released(self->source.release());
        delete self;
      });
  return watch(waiter, [readiness](Descriptor& descriptor, auto handler) {
    descriptor.async_wait(readiness, std::move(handler));
  });
}

}  // namespace

struct EventLoop::State {
  asio::io_context io{1};
};

EventLoop::EventLoop() : state_(std::make_unique<State>()) {}
EventLoop::~EventLoop() = default;

EventLoop::Watch EventLoop::after(Seconds delay, Callback callback) {
  return watch_time(state_->io, delay, std::move(callback), false);
}

EventLoop::Watch EventLoop::every(Seconds interval, Callback callback) {
  return watch_time(state_->io, interval, std::move(callback), true);
}

EventLoop::Watch EventLoop::on_readable(int fd, Callback callback) {
  return watch_descriptor(state_->io, fd, std::move(callback),
                          asio::posix::descriptor_base::wait_read);
}

EventLoop::Watch EventLoop::on_writable(int fd, Callback callback) {
  return watch_descriptor(state_->io, fd, std::move(callback),
                          asio::posix::descriptor_base::wait_write);
}

EventLoop::Watch EventLoop::on_signal(int signal, Callback callback) {
  struct Signals : asio::signal_set {
    explicit Signals(asio::io_context* io) : asio::signal_set(*io) {}
  };
  const std::shared_ptr<Waiter<Signals>> waiter(
      new Waiter<Signals>{Signals(&state_->io), std::move(callback)});
  waiter->source.add(signal, asio::signal_set::flags::restart);
  return watch(waiter, [](Signals& set, auto handler) { set.async_wait(std::move(handler)); });
}

void EventLoop::run_until(const std::function<bool()>& done) {
  state_->io.restart();
  while (!done()) {
    if (state_->io.run_one() == 0) throw Error("internal error: nothing is left to wait for");
  }
}

}  // namespace xrun
