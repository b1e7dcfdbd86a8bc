#include "node/supervisor.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <list>
#include <map>
#include <memory>
#include <utility>

#include "base/text.hpp"
#include "base/units.hpp"
#include "job/secrets.hpp"
#include "node/coordinator.hpp"
#include "node/rendezvous.hpp"
#include "node/worker_group.hpp"
#include "xrun/error.hpp"

namespace xrun::node {
namespace {

constexpr Seconds time_to_say_hello{10};
constexpr std::size_t most_pending = 256;

// Runs a job's coordinator, and connects it to the supervisors that show the job's token and spec.
class CoordinatorServer : private Coordinator::Peers {
 public:
  // `own` is the leader's Hello, which the others' must match. `own_socket` leads to the leader's
  // own supervisor. There may be no listener.
  CoordinatorServer(EventLoop& loop, const job::JobSpec& spec, message::Hello own, Fd own_socket,
                    Fd listener)
      : loop_(loop),
        spec_(spec),
        own_(std::move(own)),
        listener_(std::move(listener)),
        coordinator_(Clock::of(loop), *this, spec, own_) {
    admit(std::make_unique<Channel>(loop_, std::move(own_socket)), own_);
    if (!listener_) return;
    if (spec.resources.nodes > 1 && !spec.resources.network.empty()) {
      network_address_ = find_interface(spec.resources.network).address;
    }
    accepting_ = loop.on_readable(listener_.get(), [this] { accept(); });
  }

  bool is_alone() const { return channels_.size() == 1; }

 private:
  // A connection that has not sent its Hello yet.
  struct Pending {
    std::unique_ptr<Channel> channel;
    EventLoop::Watch timeout;
  };

  void send(int member, const message::Message& message) override {
    channels_.at(member)->send(message);
  }

  void disconnect(int member) override { channels_.erase(member); }

  std::string own_address() const override {
    if (!network_address_.empty()) return network_address_;
    for (const auto& [number, channel] : channels_) {
      std::string address = local_endpoint(channel->socket()).host;
      if (!address.empty() && !is_loopback(address)) return address;
    }
    return loopback;
  }

  void accept() {
    Fd socket = accept_connection(listener_);
    if (!socket) return;
    if (pending_.size() >= most_pending) pending_.pop_front();
    const auto pending = pending_.emplace(pending_.end());
    pending->channel = std::make_unique<Channel>(loop_, std::move(socket));
    pending->timeout = loop_.after(time_to_say_hello, [this, pending] { pending_.erase(pending); });
    pending->channel->handle_with(
        {[this, pending](const message::Message& message) { on_first_message(pending, message); },
         [this, pending](const std::string& /*how*/) { pending_.erase(pending); }});
    pending->channel->send(message::Greeting{spec_.id, network_address_});
  }

  void on_first_message(std::list<Pending>::iterator pending, const message::Message& message) {
    std::unique_ptr<Channel> channel = std::move(pending->channel);
    pending_.erase(pending);
    const auto* hello = std::get_if<message::Hello>(&message);
    if (hello == nullptr) return;
    if (const message::Refusal refusal = refusal_for(*hello); !refusal.reason.empty()) {
      channel->send(refusal);
      return;
    }
    channel->send(message::Welcome{});
    if (hello->ranks == 0) {
      coordinator_.on_cancel();
    } else {
      channel->keep_alive(spec_.resources.silence_timeout);
      admit(std::move(channel), *hello);
    }
  }

  // The refusal's reason is empty if the peer may join.
  message::Refusal refusal_for(const message::Hello& hello) const {
    if (!is_same_secret(hello.token, own_.token)) return {"its token is not the job's"};
    if (hello.spec_digest != own_.spec_digest)
      return {"it has another spec, or another xrun version"};
    if (hello.ranks == 0) return {};
    if (hello.ranks != own_.ranks)
      return {"'xrun node' and 'xrun worker' cannot be mixed in a job"};
    if (hello.member < 0 || hello.member >= spec_.resources.world_size() / own_.ranks) {
      return {fmt::format("the job has no place {}", hello.member)};
    }
    const std::map<int, std::string>& members = coordinator_.members();
    if (const auto taken = members.find(hello.member); taken != members.end()) {
      return {fmt::format("{} has already joined as number {}", taken->second, hello.member), true};
    }
    return {};
  }

  void admit(std::unique_ptr<Channel> channel, const message::Hello& hello) {
    const int number = hello.member;
    channel->handle_with({std::bind_front(&Coordinator::on_message, &coordinator_, number),
                          std::bind_front(&Coordinator::on_lost, &coordinator_, number)});
    channels_[number] = std::move(channel);
    coordinator_.on_joined(number, hello.host);
  }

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

class Supervisor {
 public:
  Supervisor(const SupervisorOptions& options, job::JobSpec spec, int member, int ranks)
      : spec_(std::move(spec)),
        hello_(introduce(spec_, options.spec_file, member, ranks)),
        workers_(loop_, spec_, options, ranks, std::bind_front(&Supervisor::send, this)) {
    const std::string& endpoint =
        options.endpoint.empty() ? spec_.meeting.endpoint : options.endpoint;
    rendezvous_ = make_rendezvous(spec_, endpoint, member);
    for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2}) {
      signals_.push_back(loop_.on_signal(signal, [this, signal] { on_signal(signal); }));
    }
    if (options.has_lifeline) {
      lifeline_ = loop_.on_readable(lifeline_fd, [this] {
        lifeline_.reset();
        std::array<char, 256> text{};
        const bool has_reason = ::read(lifeline_fd, text.data(), text.size() - 1) > 0;
        const std::string line = text.data();
        leave(has_reason ? line.substr(0, line.find('\n'))
                         : "stopped because the command that started it ended");
      });
    }
  }

  job::Outcome run() {
    begin_joining();
    loop_.run_until([this] { return outcome_ && workers_.is_idle(); });
    return *outcome_;
  }

 private:
  using How = message::Stop::How;

  void begin_joining() {
    if (spec_.resources.join_timeout > Seconds(0)) {
      join_deadline_ = loop_.after(spec_.resources.join_timeout, [this] {
        fail(fmt::format("did not reach node 0 within launcher.join_timeout ({}): {}",
                         format_duration(spec_.resources.join_timeout), join_error_));
      });
    }
    try_to_join();
  }

  void try_to_join() {
    Rendezvous::Role role;
    try {
      if (!workers_.is_idle()) throw Error("this node's ranks have not stopped");
      role = rendezvous_->ask();
    } catch (const UsageError& error) {
      return fail(error.what());
    } catch (const Error& error) {
      return on_join_failed({error.what(), true});
    }
    if (role.leads) return lead(std::move(role.listener));
    dialer_.emplace(loop_, spec_.id, hello_, role.leader,
                    Dialer::Handlers{std::bind_front(&Supervisor::on_joined, this),
                                     std::bind_front(&Supervisor::on_join_failed, this)});
  }

  void on_joined(std::unique_ptr<Channel> link) {
    link->keep_alive(spec_.resources.silence_timeout);
    use_link(std::move(link));
  }

  void on_join_failed(const message::Refusal& refusal) {
    if (!refusal.try_again) return fail(refusal.reason);
    if (std::exchange(join_error_, refusal.reason) != refusal.reason) {
      std::fprintf(stderr, "xrun: waiting for node 0: %s\n", join_error_.c_str());
    }
    timer_ = loop_.after(Seconds(0.25), [this] { try_to_join(); });
  }

  void lead(Fd listener) {
    auto [near, far] = make_socket_pair();
    use_link(std::make_unique<Channel>(loop_, std::move(near)));
    coordinator_.emplace(loop_, spec_, hello_, std::move(far), std::move(listener));
    if (spec_.meeting.rendezvous.empty()) return;
    // A leader that still has followers goes on, so that a job survives the loss of etcd.
    timer_ = loop_.every(Seconds(3), [this] {
      if (!rendezvous_->confirm_lead() && coordinator_->is_alone()) {
        leave("stopped because it is cut off from etcd and from the other nodes");
      }
    });
  }

  void use_link(std::unique_ptr<Channel> link) {
    join_deadline_.reset();
    link_ = std::move(link);
    link_->handle_with({[this](const message::Message& message) { handle(message); },
                        [this](const std::string& how) { on_link_closed(how); }});
  }

  void send(const message::Message& message) {
    if (!link_) return;
    link_->send(message);
    if (!link_->has_backlog()) return;
    workers_.pause_output();
    link_->when_drained([this] { workers_.resume_output(); });
  }

  void handle(const message::Message& message) {
    using namespace message;
    std::visit(
        Cases{[&](const Prepare& order) { workers_.prepare(order); },
              [&](const Start& order) { workers_.start(order); },
              [&](const Stop& order) { workers_.stop(order.how); },
              [&](const Settled& news) { workers_.pass_on(news); },
              [&](const Probe& /*order*/) { send(workers_.silence()); },
              [&](const Finish& order) { end(order.outcome); }, [](const auto& /*other*/) {}},
        message);
  }

  void on_link_closed(const std::string& how) {
    link_.reset();
    workers_.resume_output();
    workers_.stop(How::gently);
    if (outcome_) return;
    if (stop_reason_) return end({job::Status::cancelled, true, stop_reason_});
    // A replacement may have to wait for a machine, or for its image, for any length of time.
    if (spec_.meeting.nodes_are_replaced) return try_to_join();
    if (!spec_.meeting.rendezvous.empty()) return begin_joining();
    end({job::Status::failed, true, job::Failure{"node 0 " + how}});
  }

  void on_signal(int signal) {
    const bool is_urgent = signal == SIGQUIT || (signal == SIGINT && stop_reason_);
    leave("stopped by " + signal_name(signal));
    if (is_urgent) workers_.stop(How::at_once);
  }

  void leave(const std::string& reason) {
    if (stop_reason_ || outcome_) return;
    stop_reason_ = {reason};
    if (!link_) return end({job::Status::cancelled, true, stop_reason_});
    send(message::Leaving{reason});
    workers_.stop(How::gently);
  }

  void fail(const std::string& reason) { end({job::Status::failed, false, job::Failure{reason}}); }

  void end(const job::Outcome& outcome) {
    outcome_ = outcome;
    dialer_.reset();
    timer_ = join_deadline_ = nullptr;
  }

  job::JobSpec spec_;
  message::Hello hello_;
  EventLoop loop_;
  WorkerGroup workers_;
  std::unique_ptr<Rendezvous> rendezvous_;
  std::optional<Dialer> dialer_;
  std::optional<CoordinatorServer> coordinator_;  // set in the supervisor that leads
  std::unique_ptr<Channel> link_;                 // to the coordinator
  std::string join_error_;
  std::optional<job::Failure> stop_reason_;  // set once it has been told to stop
  std::optional<job::Outcome> outcome_;
  std::vector<EventLoop::Watch> signals_;
  EventLoop::Watch lifeline_;
  EventLoop::Watch join_deadline_;
  EventLoop::Watch timer_;
};

struct Starter {
  const char* name;
  const char* rank;
  const char* world_size;
  const char* local_rank;
};

// The innermost comes first, since torchrun and mpirun often run inside a Slurm job.
constexpr auto starters = std::to_array<Starter>({
    {"torchrun", "RANK", "WORLD_SIZE", "LOCAL_RANK"},
    {"mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"},
    {"srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"},
});

std::optional<int> number_in(const char* variable) {
  const auto number = parse_index(environment_variable(variable));
  return number && std::in_range<int>(*number) ? std::optional<int>(*number) : std::nullopt;
}

// Returns the rank that torchrun, mpirun or srun gave this process, or 0 in a job of one rank that
// none of them started. Throws a UsageError if they started another shape than the job's.
int rank_from_environment(const job::Resources& shape) {
  for (const Starter& starter : starters) {
    const auto rank = number_in(starter.rank);
    const auto world_size = number_in(starter.world_size);
    if (!rank || !world_size) continue;
    const int local_rank = *rank % shape.procs_per_node;
    if (world_size != shape.world_size() ||
        number_in(starter.local_rank).value_or(local_rank) != local_rank) {
      throw UsageError(fmt::format(
          "{} started {} ranks, but the job needs {} nodes of {} ranks, numbered node by node",
          starter.name, *world_size, shape.nodes, shape.procs_per_node));
    }
    return *rank;
  }
  if (shape.world_size() == 1) return 0;
  throw UsageError(
      "'xrun worker' takes its rank from torchrun, srun or mpirun, and none of them started it. "
      "Use 'xrun node' to start a machine's ranks.");
}

// The driver shares the reservation, and cannot close it while it is suspended.
void release_reservation() {
  const Fd reservation(reservation_fd);
  try_lock(reservation, Lock::none);
  // Commands that wait for cores wake up when the file is closed.
  const std::string file = fmt::format("/proc/self/fd/{}", reservation_fd);
  const Fd to_close(::open(file.c_str(), O_WRONLY | O_CLOEXEC));
}

int supervise(SupervisorOptions options, job::JobSpec spec, int member, int ranks) {
  options.has_pool = options.has_lifeline && !environment_variable(pool_variable).empty();
  ::unsetenv(pool_variable);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  const job::SweepDir sweep{Path(spec.meeting.token_file).parent_path()};
  if (!options.has_lifeline) job::SweepSecrets::read(sweep.secrets()).export_values();
  const Path stand_in = spec.resources.nodes > 1 ? stand_in_output(spec, member * ranks) : Path();
  const job::Outcome outcome = Supervisor(options, std::move(spec), member, ranks).run();
  if (::rmdir(stand_in.c_str()) != 0 && errno == ENOTEMPTY) {
    fmt::print(stderr,
               "xrun: this node cannot see the job's directory. Its ranks' files are in {}\n",
               stand_in.string());
  }
  if (options.has_lifeline) release_reservation();
  if (!outcome.failure) return node_succeeded;
  const job::Failure& failure = *outcome.failure;
  if (!failure.log.empty()) std::fprintf(stderr, "%s\n", failure.log.c_str());
  std::fprintf(stderr, "xrun: %s\n", failure.reason.c_str());
  return outcome.interrupted ? node_interrupted : node_failed;
}

}  // namespace

int run_node(const SupervisorOptions& options, int node_rank) {
  job::JobSpec spec = job::read_spec(options.spec_file);
  const job::Resources shape = spec.resources;
  if (node_rank < 0 || node_rank >= shape.nodes) {
    throw UsageError(fmt::format("--node-rank is {}, but this job has the nodes 0 to {}", node_rank,
                                 shape.nodes - 1));
  }
  return supervise(options, std::move(spec), node_rank, shape.procs_per_node);
}

std::string reason_in(std::string_view errors) {
  errors = errors.substr(0, errors.find_last_not_of('\n') + 1);
  for (const std::string_view mark : {"xrun: error: ", "xrun: "}) {
    const std::size_t start = ("\n" + std::string(errors)).rfind("\n" + std::string(mark));
    if (start == std::string::npos) continue;
    errors.remove_prefix(start + mark.size());
    return std::string(errors.substr(0, errors.find('\n')));
  }
  return std::string(errors.substr(errors.rfind('\n') + 1));
}

int run_lone_worker(const SupervisorOptions& options) {
  job::JobSpec spec = job::read_spec(options.spec_file);
  const int rank = rank_from_environment(spec.resources);
  return supervise(options, std::move(spec), rank, 1);
}

}  // namespace xrun::node
