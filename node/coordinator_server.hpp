#pragma once

#include <list>
#include <map>
#include <memory>
#include <string>

#include "node/channel.hpp"
#include "node/coordinator.hpp"

namespace xrun::node {

// Runs a job's coordinator, and connects it to the supervisors that show the job's token and spec.
class CoordinatorServer : private Coordinator::Peers {
 public:
  // `own` is the leader's Hello, which the others' must match. `own_socket` leads to the leader's
  // own supervisor. There may be no listener.
  CoordinatorServer(EventLoop& loop, const job::JobSpec& spec, message::Hello own, Fd own_socket,
                    Fd listener);

  bool is_alone() const { return channels_.size() == 1; }

 private:
  // A connection that has not sent its Hello yet.
  struct Pending {
    std::unique_ptr<Channel> channel;
    EventLoop::Watch timeout;
  };

  void send(int member, const message::Message& message) override;
  void disconnect(int member) override { channels_.erase(member); }
  std::string own_address() const override;

  void accept();
  void on_first_message(std::list<Pending>::iterator pending, const message::Message& message);
  message::Refusal refusal_for(const message::Hello& hello) const;
  void admit(std::unique_ptr<Channel> channel, const message::Hello& hello);

  EventLoop& loop_;
  const job::JobSpec& spec_;
  message::Hello own_;
  Fd listener_;
  std::string network_address_;
  std::list<Pending> pending_;
  std::map<int, std::unique_ptr<Channel>> channels_;  // by member
  Coordinator coordinator_;
  EventLoop::Watch accepting_;
};

}  // namespace xrun::node
