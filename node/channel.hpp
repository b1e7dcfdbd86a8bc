#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/files.hpp"
#include "node/messages.hpp"
#include "xrun/event_loop.hpp"

namespace xrun::node {

// Sends and receives messages over a stream socket. A handler may replace the handlers or destroy
// the channel.
class Channel {
 public:
  struct Handlers {
    std::function<void(const message::Message&)> on_message;
    // The channel calls this once, and never from send(). `how` is such as "closed its connection".
    std::function<void(const std::string& how)> on_closed;
  };

  Channel(EventLoop& loop, Fd socket);

  void handle_with(Handlers handlers);
  // Never blocks: what the socket does not take is queued.
  void send(const message::Message& message);
  // Exchanges pings, and counts a peer that has been silent for too long as gone.
  void keep_alive();

  bool has_backlog() const { return !outgoing_.empty(); }
  // Calls back once, when the backlog has been sent.
  void when_drained(EventLoop::Callback callback) { on_drained_ = std::move(callback); }
  const Fd& socket() const { return socket_; }

 private:
  void receive();
  void flush();
  void close(const std::string& how);

  EventLoop& loop_;
  Fd socket_;
  std::shared_ptr<Handlers> handlers_;
  std::shared_ptr<void> alive_ = std::make_shared<char>();
  std::string incoming_;
  std::string outgoing_;
  int unanswered_pings_ = 0;
  EventLoop::Callback on_drained_;
  EventLoop::Watch readable_;
  EventLoop::Watch writable_;
  EventLoop::Watch pings_;
};

}  // namespace xrun::node
