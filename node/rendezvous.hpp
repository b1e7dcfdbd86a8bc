#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/network.hpp"
#include "node/messages.hpp"
#include "xrun/job/spec.hpp"

// How a supervisor finds the leader of its job, and joins it.
namespace xrun::node {

// Decides which supervisor leads a job, and where the others find it.
class Rendezvous {
 public:
  struct Role {
    bool leads = false;
    Fd listener;                   // set for a leader that accepts connections
    std::vector<Endpoint> leader;  // where the other members may find the leader
  };

  virtual ~Rendezvous() = default;

  // Returns this member's role. It throws an Error if that is not known yet, and a UsageError if it
  // never will be.
  virtual Role ask() = 0;
  // Returns where the leader may be, and never takes the lead. Throws an Error if nobody leads.
  virtual std::vector<Endpoint> find_leader() = 0;
  // A leader calls this every few seconds. It is false when another may have taken its place.
  virtual bool confirm_lead() { return true; }
};

// Makes the rendezvous that the spec asks for. Without etcd member 0 leads, at `endpoint`; if that
// has no port, it takes the first free one of a few that follow from the run id.
std::unique_ptr<Rendezvous> make_rendezvous(const job::JobSpec& spec, const std::string& endpoint,
                                            int member);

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
