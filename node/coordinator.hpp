#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "node/attempt.hpp"
#include "node/cause.hpp"
#include "node/lease.hpp"

namespace xrun::node {

// The coordinator makes every decision about a job, in the supervisor that leads it. It gathers the
// members, starts and stops their ranks as a group, decides on restarts and records all of it. The
// leader's own supervisor is a member like the others.
class Coordinator {
 public:
  // The connections to the members. No method calls back into the coordinator.
  class Peers {
   public:
    virtual ~Peers() = default;
    virtual void send(int member, const message::Message& message) = 0;
    virtual void disconnect(int member) = 0;
    // Returns this machine's address as the other members reach it.
    virtual std::string own_address() const = 0;
  };

  // `own` describes the leader's own supervisor, which must be the first to join.
  Coordinator(Clock clock, Peers& peers, const job::JobSpec& spec, const message::Hello& own);

  void on_joined(int member, const std::string& host);
  void on_message(int member, const message::Message& message);
  // `how` is such as "closed its connection".
  void on_lost(int member, const std::string& how);
  void on_cancel();

  // Returns the host of each member.
  const std::map<int, std::string>& members() const { return members_; }

 private:
  enum class Phase { gathering, preparing, running, stopping, finished };
  using Kind = Cause::Kind;

  void on_leaving(int member, const std::string& reason);
  void on_prepared(int member, const message::Prepared& answer);
  void on_rank_ended(const message::RankEnded& news);
  void on_idle(int member);

  void gather();
  void prepare_if_enough_came();
  void give_up_gathering();
  void prepare_attempt();
  void acquire_directory();
  void start_attempt();
  void watch_limits();
  void end_attempt(Cause cause, message::Stop::How how = message::Stop::How::gently);
  void stop_attempt(message::Stop::How how);
  void conclude_attempt();
  void finish(const job::Outcome& outcome);

  void record(const std::function<void(Recorder&)>& write);
  void remove(int member);
  void tell_busy(const message::Message& message);
  std::string name_of(int member) const;
  bool survives_losses() const;

  Clock clock_;
  Peers& peers_;
  const job::JobSpec& spec_;
  int own_;
  int ranks_each_;
  int members_wanted_;
  int members_needed_;
  std::map<int, std::string> members_;
  std::optional<Lease> lease_;
  bool is_directory_shared_ = true;
  std::optional<Recorder> recorder_;  // set while the lease is held
  std::set<int> leaving_;
  std::optional<job::Failure> interruption_;  // set once the whole job has been told to stop
  std::optional<job::Failure> start_error_;   // set once no attempt may start any more

  // These describe the current attempt.
  Phase phase_ = Phase::gathering;
  std::vector<std::string> hosts_;  // of each rank
  std::set<int> busy_;              // the members that still have processes
  std::size_t unprepared_ = 0;
  std::set<int> ranks_running_;
  int master_port_ = 0;
  bool is_recorded_ = false;
  std::optional<Cause> cause_;
  std::optional<HangWatch> hang_watch_;
  EventLoop::Watch deadline_;
  EventLoop::Watch short_wait_;
  EventLoop::Watch probes_;
};

}  // namespace xrun::node
