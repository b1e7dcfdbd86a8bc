#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>

#include "base/files.hpp"
#include "node/channel.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::node {

// The supervisors that have joined a job. It admits those that have its token and its spec.
class Roster {
 public:
  struct Member {
    std::unique_ptr<Channel> channel;
    std::string host;
  };
  struct Handlers {
    std::function<void(int member)> on_joined;
    std::function<void(int member, const message::Message&)> on_message;
    std::function<void(int member, const std::string& host, const std::string& how)> on_lost;
    EventLoop::Callback on_cancel;
  };

  // `own` is the leader's own Hello, which the others' must match. There may be no listener.
  Roster(EventLoop& loop, const job::JobSpec& spec, message::Hello own, Fd listener,
         Handlers handlers);

  // Takes the leader's own supervisor in, through one end of a socket pair.
  void add_own(Fd socket);
  void remove(int member) { members_.erase(member); }
  const std::map<int, Member>& members() const { return members_; }
  // This machine's address as the other members reach it.
  std::string own_address() const;

 private:
  struct Stranger {
    std::unique_ptr<Channel> channel;
    EventLoop::Watch patience;
  };

  void accept();
  void examine(std::list<Stranger>::iterator stranger, const message::Message& message);
  message::Refusal refusal_for(const message::Hello& hello) const;
  void admit(std::unique_ptr<Channel> channel, const message::Hello& hello);

  EventLoop& loop_;
  const job::JobSpec& spec_;
  message::Hello own_;
  Fd listener_;
  Handlers handlers_;
  std::string network_address_;
  std::list<Stranger> strangers_;
  std::map<int, Member> members_;
  EventLoop::Watch accepting_;
};

}  // namespace xrun::node
