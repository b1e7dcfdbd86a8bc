#include "node/coordinator.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <csignal>
#include <utility>

#include "base/units.hpp"
#include "xrun/error.hpp"

namespace xrun::node {
namespace {

// How long an elastic job that has enough nodes waits for more before its first attempt.
constexpr Seconds wait_for_more_nodes{10};
// How long a rank gets to exit by itself after a peer has failed because of it.
constexpr Seconds wait_for_real_cause{3};

}  // namespace

Coordinator::Coordinator(Clock clock, Peers& peers, const job::JobSpec& spec,
                         const message::Hello& own)
    : clock_(std::move(clock)),
      peers_(peers),
      spec_(spec),
      own_(own.member),
      ranks_each_(own.ranks),
      members_wanted_(spec.resources.world_size() / own.ranks),
      members_needed_(own.ranks == spec.resources.procs_per_node ? spec.resources.min_nodes
                                                                 : members_wanted_) {
  gather();
}

void Coordinator::on_message(int member, const message::Message& message) {
  using namespace message;
  if (phase_ == Phase::finished) return;
  std::visit(Cases{[&](const Prepared& answer) { on_prepared(member, answer); },
                   [&](const Output& output) {
                     record([&](Recorder& files) { files.output(output.rank, output.bytes); });
                   },
                   [&](const RankEnded& news) { on_rank_ended(news); },
                   [&](const Settled& news) {
                     record([&](Recorder& files) { files.settled(news.config); });
                     tell_busy(Settled{{.pins = recorder_ ? recorder_->pins().value_or("") : ""}});
                   },
                   [&](const Usage& usage) {
                     record([&](Recorder& files) { files.used(member, usage); });
                   },
                   [&](const Idle& /*news*/) { on_idle(member); },
                   [&](const Silence& silence) {
                     if (hang_watch_) hang_watch_->update(silence);
                   },
                   [&](const Leaving& news) { on_leaving(member, news.reason); },
                   [](const auto& /*other*/) {}},
             message);
}

void Coordinator::on_joined(int member, const std::string& host) {
  members_[member] = host;
  if (phase_ == Phase::running) end_attempt({Kind::growth, {"a node joined"}});
  prepare_if_enough_came();
}

void Coordinator::on_lost(int member, const std::string& how) {
  const job::Failure failure{.reason = name_of(member) + " " + how, .host = members_.at(member)};
  remove(member);
  if (phase_ == Phase::gathering && std::cmp_less(members_.size(), members_needed_)) {
    short_wait_.reset();
  }
  if (!busy_.contains(member)) return;
  end_attempt({Kind::node_lost, failure}, message::Stop::How::after_failure);
  on_idle(member);
}

void Coordinator::on_cancel() {
  interruption_ = {"stopped by 'xrun cancel'"};
  end_attempt({Kind::interrupted, *interruption_});
}

void Coordinator::on_leaving(int member, const std::string& reason) {
  const job::Failure failure{
      .reason = members_wanted_ == 1 ? reason : name_of(member) + ": " + reason,
      .host = members_.at(member)};
  leaving_.insert(member);
  const bool ends_job = member == own_ || (!survives_losses() && phase_ != Phase::gathering);
  if (ends_job && !interruption_) interruption_ = failure;
  if (ends_job || busy_.contains(member)) {
    end_attempt({Kind::interrupted, failure});
  } else {
    on_lost(member, reason);
  }
}

void Coordinator::on_prepared(int member, const message::Prepared& answer) {
  if (phase_ != Phase::preparing) return;
  is_directory_shared_ &= answer.sees_directory;
  if (member == own_) master_port_ = answer.master_port;
  if (!answer.error.empty()) {
    end_attempt({Kind::fatal, {.reason = answer.error, .host = members_.at(member)}});
  } else if (--unprepared_ == 0) {
    recorder_ ? start_attempt() : acquire_directory();
  }
}

void Coordinator::on_rank_ended(const message::RankEnded& news) {
  const job::RankRecord& rank = news.record;
  record([&](Recorder& files) { files.rank_ended(news); });
  if (hang_watch_) hang_watch_->forget(rank.rank);
  // Once ranks are being stopped, a signal has most likely come from xrun, and is not the cause.
  const bool was_stopped = phase_ == Phase::stopping && rank.signal;
  if (news.wants_other_shape && phase_ == Phase::running) {
    is_recorded_ = false;  // the launcher starts the job anew
    end_attempt({Kind::fatal, {"its program asked for another number of ranks"}});
  } else if ((rank.exit_code != 0 || !news.error.empty()) && !was_stopped) {
    std::string log = is_recorded_ ? recorder_->log_tail(rank.rank, Cause::lines_to_read) : "";
    end_attempt(Cause::of_rank(news, std::move(log)), message::Stop::How::after_failure);
  }
  ranks_running_.erase(rank.rank);
}

void Coordinator::on_idle(int member) {
  if (busy_.erase(member) == 0 || !busy_.empty()) return;
  // A scheduler signals one process after another, so the supervisor's signal may still come.
  const bool awaits_signal = short_wait_ && phase_ == Phase::running && !spec_.is_local() &&
                             cause_ && cause_->failure.signal == SIGTERM;
  if (!awaits_signal) conclude_attempt();
}

void Coordinator::gather() {
  phase_ = Phase::gathering;
  // A replacement may have to wait for a machine, or for its image, for any length of time.
  const bool awaits_replacement = recorder_ && spec_.meeting.nodes_are_replaced;
  if (spec_.resources.join_timeout > Seconds(0) && !awaits_replacement) {
    deadline_ = clock_.after(spec_.resources.join_timeout, [this] { give_up_gathering(); });
  }
  prepare_if_enough_came();
}

void Coordinator::prepare_if_enough_came() {
  if (phase_ != Phase::gathering || std::cmp_less(members_.size(), members_needed_)) return;
  if (std::cmp_equal(members_.size(), members_wanted_) || recorder_) {
    prepare_attempt();
  } else {
    short_wait_ = clock_.after(wait_for_more_nodes, [this] { prepare_attempt(); });
  }
}

// An attempt is prepared even if too few have come, since that makes the directory in which the
// failure is recorded.
void Coordinator::give_up_gathering() {
  std::vector<std::string> came;
  std::vector<int> missing;
  for (int member = 0; member < members_wanted_; ++member) {
    if (members_.contains(member)) {
      came.push_back(name_of(member));
    } else {
      missing.push_back(member);
    }
  }
  if (std::cmp_less(came.size(), members_needed_)) {
    start_error_ = {
        fmt::format("only {} of {} came within launcher.join_timeout ({}): {}; missing: {}",
                    came.size(), members_wanted_, format_duration(spec_.resources.join_timeout),
                    fmt::join(came, ", "), fmt::join(missing, ", "))};
  }
  prepare_attempt();
}

void Coordinator::prepare_attempt() {
  phase_ = Phase::preparing;
  deadline_ = short_wait_ = nullptr;
  cause_.reset();
  is_directory_shared_ = true;
  hosts_.clear();
  std::vector<int> order{own_};  // the leader has rank 0
  for (const auto& [number, host] : members_) {
    if (number != own_) order.push_back(number);
  }
  const int world_size = static_cast<int>(order.size()) * ranks_each_;
  for (const int number : order) {
    peers_.send(number, message::Prepare{static_cast<int>(hosts_.size()), world_size});
    hosts_.insert(hosts_.end(), ranks_each_, members_.at(number));
  }
  busy_ = {order.begin(), order.end()};
  unprepared_ = order.size();
  ranks_running_.clear();
  for (int rank = 0; rank < world_size; ++rank) ranks_running_.insert(rank);
}

void Coordinator::acquire_directory() {
  const auto deny = [this](const std::string& why) {
    recorder_.reset();
    is_recorded_ = false;
    start_error_ = {why};  // so that no later attempt starts either
    end_attempt({Kind::fatal, *start_error_});
  };
  const auto open = [this, deny] {
    try {
      recorder_.emplace(job::JobDir{spec_.dir}, job::mask_for(spec_), spec_.metric_patterns);
    } catch (const Error& error) {
      return deny(error.what());
    }
    if (phase_ == Phase::preparing && unprepared_ == 0) start_attempt();
  };
  try {
    if (!lease_) lease_.emplace(clock_, spec_, Lease::Handlers{open, deny});
  } catch (const Error& error) {
    deny(error.what());
  }
}

void Coordinator::start_attempt() {
  int attempt = 0;
  is_recorded_ = true;
  record([&](Recorder& files) { attempt = files.begin_attempt(hosts_); });
  if (start_error_) end_attempt({Kind::fatal, *start_error_});
  if (members_.size() > busy_.size()) end_attempt({Kind::growth, {"a node joined"}});
  if (cause_) return;
  phase_ = Phase::running;
  tell_busy(message::Start{attempt, peers_.own_address(), master_port_, is_directory_shared_,
                           recorder_->pins()});
  watch_limits();
}

void Coordinator::watch_limits() {
  const job::Resources& limits = spec_.resources;
  if (limits.time > Seconds(0) && !spec_.scheduler_limits_time) {
    deadline_ = clock_.after(limits.time, [this, time = format_duration(limits.time)] {
      end_attempt(
          {Kind::program, {fmt::format("reached its time limit (launcher.time is {})", time)}});
    });
  }
  if (limits.hang_timeout == Seconds(0)) return;
  hang_watch_.emplace(clock_, job::JobDir{spec_.dir}, limits.hang_timeout);
  probes_ = clock_.every(hang_watch_->interval(), [this] {
    const auto hang = hang_watch_->check();
    if (!hang) return tell_busy(message::Probe{});
    const std::string& host = hosts_.at(hang->rank);
    const std::string reason = fmt::format(
        "hung: no output, metric or heartbeat within launcher.hang_timeout ({}); rank {} on {} "
        "went quiet first, {} ago",
        format_duration(spec_.resources.hang_timeout), hang->rank, host,
        format_duration(hang->quiet));
    end_attempt({Kind::program, {reason, hang->rank, host}}, message::Stop::How::with_stacks);
  });
}

// Ends the attempt, unless every rank has already succeeded.
void Coordinator::end_attempt(Cause cause, message::Stop::How how) {
  const bool has_succeeded = phase_ == Phase::running && ranks_running_.empty() && !cause_;
  if (phase_ == Phase::finished || has_succeeded) return;
  if (phase_ == Phase::gathering) {
    cause_ = std::move(cause);
    return conclude_attempt();
  }
  if (!cause_ || cause.explains(*cause_)) cause_ = std::move(cause);
  if (cause_->kind != Kind::secondary || phase_ != Phase::running) {
    stop_attempt(how);
  } else if (!short_wait_) {
    short_wait_ = clock_.after(wait_for_real_cause, [this, how] {
      if (cause_->is_timeout && !ranks_running_.empty())
        cause_ = cause_->blamed_on(ranks_running_, hosts_);
      stop_attempt(how);
    });
  }
}

void Coordinator::stop_attempt(message::Stop::How how) {
  if (phase_ == Phase::running && busy_.empty()) return conclude_attempt();
  if (std::exchange(phase_, Phase::stopping) != Phase::stopping) tell_busy(message::Stop{how});
  deadline_ = short_wait_ = probes_ = nullptr;
}

void Coordinator::conclude_attempt() {
  deadline_ = short_wait_ = probes_ = nullptr;
  hang_watch_.reset();
  if (!cause_ && !ranks_running_.empty())
    cause_ = {Kind::program, {fmt::format("{} of its ranks never ran", ranks_running_.size())}};
  if (!cause_) return finish({});

  job::Failure failure = cause_->failure;
  // By now the log also has a hung rank's stack.
  if (failure.rank && is_recorded_) failure.log = recorder_->log_tail(*failure.rank);
  const Kind kind = cause_->kind;
  const bool is_own_fault = kind == Kind::secondary || kind == Kind::program || kind == Kind::fatal;
  const bool is_free = !is_own_fault && survives_losses();
  const bool has_restart = kind != Kind::fatal && is_recorded_ &&
                           recorder_->restarts_used() < spec_.resources.max_restarts;
  if (interruption_ && (!is_own_fault || has_restart)) {
    return finish({job::Status::cancelled, true, interruption_});
  }
  if (!is_free && !has_restart) return finish({job::Status::failed, !is_own_fault, failure});

  record([&](Recorder& files) { files.restarting(failure, !is_free); });
  if (phase_ == Phase::finished) return;
  for (const int member : std::exchange(leaving_, {})) remove(member);
  gather();
}

void Coordinator::finish(const job::Outcome& outcome) {
  phase_ = Phase::finished;
  job::Outcome told = outcome;
  try {
    if (is_recorded_) recorder_->finished(outcome);
  } catch (const Error& error) {
    if (!told.failure) told = {job::Status::failed, false, job::Failure{error.what()}};
  }
  recorder_.reset();
  // If the job can go on under another leader, the other members are not told that it is over.
  const bool may_go_on = leaving_.contains(own_) && outcome.interrupted &&
                         (spec_.meeting.nodes_are_replaced || !spec_.meeting.rendezvous.empty());
  for (const auto& [number, host] : members_) {
    if (number == own_ || !may_go_on) peers_.send(number, message::Finish{told});
  }
}

// Calls `write`, and fails the job if that throws.
void Coordinator::record(const std::function<void(Recorder&)>& write) {
  try {
    if (is_recorded_) write(*recorder_);
  } catch (const Error& error) {
    const job::Failure failure{error.what()};
    busy_.empty() ? finish({job::Status::failed, false, failure})
                  : end_attempt({Kind::fatal, failure});
  }
}

void Coordinator::remove(int member) {
  members_.erase(member);
  leaving_.erase(member);
  peers_.disconnect(member);
}

void Coordinator::tell_busy(const message::Message& message) {
  for (const auto& [number, host] : members_) {
    if (busy_.contains(number)) peers_.send(number, message);
  }
}

std::string Coordinator::name_of(int member) const {
  const bool is_node = ranks_each_ == spec_.resources.procs_per_node;
  return fmt::format("{} {} ({})", is_node ? "node" : "rank", member, members_.at(member));
}

bool Coordinator::survives_losses() const {
  return members_needed_ < members_wanted_ || spec_.meeting.nodes_are_replaced;
}

}  // namespace xrun::node
