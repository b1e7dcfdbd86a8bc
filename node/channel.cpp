#include "node/channel.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <utility>

#include "base/units.hpp"
#include "xrun/error.hpp"

namespace xrun::node {
namespace {

// Silence is counted in this side's own pings, so a pause of this process loses no peer.
constexpr Seconds ping_interval{4};
constexpr int pings_until_lost = 5;

}  // namespace

Channel::Channel(EventLoop& loop, Fd socket)
    : loop_(loop),
      socket_(std::move(socket)),
      readable_(loop.on_readable(socket_.get(), [this] { receive(); })) {}

void Channel::handle_with(Handlers handlers) {
  handlers_ = std::make_shared<Handlers>(std::move(handlers));
}

void Channel::send(const message::Message& message) {
  if (!readable_) return;
  outgoing_ += message::encode(message);
  if (!writable_) flush();
}

void Channel::keep_alive() {
  pings_ = loop_.every(ping_interval, [this] {
    if (++unanswered_pings_ > pings_until_lost) {
      close("went silent for " + format_duration(ping_interval * pings_until_lost));
    } else {
      send(message::Ping{});
    }
  });
}

void Channel::receive() {
  std::array<char, 1 << 17> buffer;
  const ssize_t got = ::recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (got < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (got <= 0) return close("closed its connection");
  unanswered_pings_ = 0;

  // The loop works on local copies, because a handler may destroy the channel.
  const std::string bytes = std::move(incoming_.append(buffer.data(), got));
  const std::weak_ptr alive = alive_;
  std::string_view rest = bytes;
  while (!alive.expired()) {
    std::optional<message::Message> next;
    try {
      next = message::decode(rest);
    } catch (const Error& error) {
      return close(std::string("sent ") + error.what());
    }
    if (!next) {
      incoming_ = rest;
      return;
    }
    if (!std::holds_alternative<message::Ping>(*next))
      std::shared_ptr(handlers_)->on_message(*next);
  }
}

void Channel::flush() {
  const ssize_t sent =
      ::send(socket_.get(), outgoing_.data(), outgoing_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  // After an error receive() finds the connection closed, once it has read what was still sent.
  if (sent >= 0 || (errno != EAGAIN && errno != EINTR))
    outgoing_.erase(0, sent < 0 ? outgoing_.size() : sent);
  if (outgoing_.empty()) {
    writable_.reset();
    if (on_drained_) std::exchange(on_drained_, nullptr)();
  } else if (!writable_) {
    writable_ = loop_.on_writable(socket_.get(), [this] { flush(); });
  }
}

void Channel::close(const std::string& how) {
  readable_ = writable_ = pings_ = nullptr;
  outgoing_.clear();
  std::shared_ptr(handlers_)->on_closed(how);
}

}  // namespace xrun::node
