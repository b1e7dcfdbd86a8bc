#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>

#include "base/network.hpp"
#include "node/channel.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::node {

// Returns the Hello with which a supervisor of `ranks` ranks joins a job.
message::Hello introduce(const job::JobSpec& spec, const Path& spec_file, int member, int ranks);

// Tries once to join a job's leader, at each of the endpoints where it may be.
class Dialer {
 public:
  // One of them is called, once, from the loop. It may destroy the dialer.
  struct Handlers {
    std::function<void(std::unique_ptr<Channel>)> on_joined;
    std::function<void(const message::Refusal&)> on_failed;
  };

  Dialer(EventLoop& loop, std::string run_id, message::Hello hello,
         const std::vector<Endpoint>& places, Handlers handlers);

 private:
  void try_next();
  void on_connected();
  void handle(const message::Message& message);
  void fail_place(const std::string& why);

  EventLoop& loop_;
  std::string run_id_;
  message::Hello hello_;
  std::deque<Endpoint> places_;
  Handlers handlers_;
  Endpoint place_;
  std::string first_error_;
  Fd socket_;
  std::unique_ptr<Channel> channel_;
  EventLoop::Watch connecting_;
  EventLoop::Watch timer_;
};

}  // namespace xrun::node
