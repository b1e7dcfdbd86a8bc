#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "node/first_cause.hpp"
#include "node/hang_watch.hpp"
#include "node/lease.hpp"
#include "node/recorder.hpp"
#include "node/roster.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::node {

// The one mind of a job, in the supervisor that leads it. It gathers the members, starts and stops
// their ranks as a group, decides on restarts and records all of it. Every member, the leader's own
// supervisor too, is a peer that it sends messages to.
class Coordinator {
 public:
  // `own_socket` leads to the leader's own supervisor, whose Hello is `own`.
  Coordinator(EventLoop& loop, const job::JobSpec& spec, const message::Hello& own, Fd own_socket,
              Fd listener);

  bool is_alone() const { return roster_.members().size() == 1; }

 private:
  enum class Phase { gathering, preparing, running, stopping, finished };
  using Kind = Cause::Kind;

  void handle(int member, const message::Message& message);
  void on_joined();
  void on_lost(int member, const std::string& host, const std::string& how);
  void on_leaving(int member, const std::string& reason);
  void on_prepared(int member, const message::Prepared& answer);
  void on_rank_ended(const message::RankEnded& news);
  void on_idle(int member);

  void gather();
  void give_up_gathering();
  void prepare_attempt();
  void acquire_directory();
  void start_attempt();
  void watch_limits();
  void blame(Cause cause, message::Stop::How how = message::Stop::How::gently);
  void stop_attempt(message::Stop::How how);
  void conclude_attempt();
  void finish(const job::Outcome& outcome);

  void record(const std::function<void(Recorder&)>& write);
  void tell_busy(const message::Message& message);
  std::string name_of(int member, const std::string& host) const;
  bool survives_losses() const;

  EventLoop& loop_;
  const job::JobSpec& spec_;
  int own_;
  int ranks_each_;
  int members_wanted_;
  int members_needed_;
  Roster roster_;
  std::optional<Lease> lease_;
  std::optional<Recorder> recorder_;  // set while the lease is held
  std::set<int> leaving_;
  std::optional<job::Failure> interruption_;  // set once the whole job has been told to stop
  std::optional<job::Failure> absence_;       // set once too few have come in time

  // The attempt.
  Phase phase_ = Phase::gathering;
  std::vector<std::string> hosts_;  // of each rank
  std::set<int> busy_;
  std::size_t unprepared_ = 0;
  std::size_t ranks_running_ = 0;
  int master_port_ = 0;
  bool is_recorded_ = false;
  std::optional<Cause> cause_;
  std::optional<HangWatch> hang_watch_;
  EventLoop::Watch deadline_;
  EventLoop::Watch short_wait_;
  EventLoop::Watch probes_;
};

}  // namespace xrun::node
