#pragma once

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <functional>
#include <map>
#include <memory>

#include "base/host.hpp"
#include "base/network.hpp"
#include "base/reaper.hpp"
#include "node/clock.hpp"
#include "node/messages.hpp"
#include "node/meter.hpp"
#include "node/rank_files.hpp"
#include "node/supervisor.hpp"
#include "node/worker.hpp"
#include "xrun/error.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::node {

// The workers of one supervisor. It carries out the coordinator's orders, and answers them.
class WorkerGroup {
 public:
  using Send = std::function<void(const message::Message&)>;

  WorkerGroup(EventLoop& loop, const job::JobSpec& spec, SupervisorOptions options, int ranks,
              Send send)
      : loop_(loop),
        spec_(spec),
        options_(std::move(options)),
        ranks_(ranks),
        send_(std::move(send)),
        reaper_(loop) {
    options_.spec_file = absolute(options_.spec_file);
  }

  void prepare(const message::Prepare& order) {
    started_ = false;
    unprepared_ = ranks_;
    allow_open_files(std::size_t{6} * ranks_);
    try {
      // The port stays bound until the attempt is over, so no other job can be given it.
      master_port_ = order.rank == 0 ? bind_socket({}) : Fd();
      if (order.rank == 0 && !master_port_) throw_system_error("reserve a port");
      for (int i = 0; i < ranks_; ++i) add_worker(order.rank + i, order.world_size);
    } catch (const Error& error) {
      answer_prepare(error.what());
      become_idle_if_all_gone();
    }
  }

  void start(const message::Start& order) {
    started_ = true;
    for (auto& [rank, worker] : workers_) {
      worker.last_output = Clock::steady_time();
      if (worker.control) worker.control->send(order);
    }
    meter_.emplace(loop_, reaper_, spec_.resources.gpus_per_node(),
                   Meter::Handlers{[this] { return programs(); }, send_});
  }

  void pass_on(const message::Settled& news) {
    for (auto& [rank, worker] : workers_) {
      if (worker.control) worker.control->send(news);
    }
  }

  void stop(message::Stop::How how) {
    if (is_idle()) return;
    for (auto& [rank, worker] : workers_) {
      if (worker.control) worker.control->send(message::Stop{how});
    }
    // Workers end their own programs. This timer ends a worker that is stuck itself.
    using How = message::Stop::How;
    const Seconds margin(how == How::with_stacks ? 12 : 2);
    reaper_.kill_all_after(how == How::at_once ? margin : spec_.resources.grace + margin);
  }

  message::Silence silence() const {
    message::Silence answer;
    for (const auto& [rank, worker] : workers_) {
      if (worker.ended) continue;
      Seconds quiet = Clock::steady_time() - worker.last_output;
      std::error_code missing;
      const auto beat =
          std::filesystem::last_write_time(RankFiles{scratch_.path(), rank}.heartbeat(), missing);
      if (!missing) quiet = std::min<Seconds>(quiet, std::chrono::file_clock::now() - beat);
      answer.ranks.emplace_back(rank, quiet);
    }
    return answer;
  }

  // While output is paused, ranks that fill their pipes wait.
  void pause_output() {
    paused_ = true;
    for (auto& [rank, worker] : workers_) worker.readable.reset();
  }

  void resume_output() {
    if (!std::exchange(paused_, false)) return;
    for (const auto& [rank, worker] : workers_) watch_output(rank);
  }

  bool is_idle() const { return workers_.empty(); }

 private:
  struct Rank {
    std::unique_ptr<Channel> control;  // null once the worker has closed it
    Fd output;
    EventLoop::Watch readable;
    std::optional<ExitStatus> worker_exit;
    pid_t process_group = 0;
    bool ended = false;
    Seconds last_output{0};
  };

  std::vector<pid_t> programs() const {
    std::vector<pid_t> running;
    for (const auto& [rank, worker] : workers_) {
      if (worker.process_group != 0 && !worker.ended) running.push_back(worker.process_group);
    }
    return running;
  }

  void add_worker(int rank, int world_size) {
    auto [control, workers_end] = make_socket_pair();
    Pipe output = make_pipe();
    ::fcntl(output.read.get(), F_SETFL, O_NONBLOCK);
    ProcessOptions process{.argv = {own_executable(), "worker", "--spec", options_.spec_file},
                           .descriptors = {-1, output.write.get(), output.write.get(),
                                           workers_end.get(), output.read.get(), tripwire_.get()}};
    if (options_.has_lifeline) {  // every worker keeps these open
      process.descriptors.insert(process.descriptors.end(), {lifeline_fd, reservation_fd});
    }
    if (options_.has_pool) process.descriptors.push_back(pool_fd);
    const auto work = [this] { return run_worker(spec_, options_, scratch_.path()); };
    const auto on_exit = [this, rank](ExitStatus status) {
      workers_.at(rank).worker_exit = status;
      retire_if_gone(rank);
    };
    reaper_.spawn(process, on_exit, work);
    ++alive_;

    Rank& worker = workers_[rank];
    worker.output = std::move(output.read);
    worker.control = std::make_unique<Channel>(loop_, std::move(control));
    worker.control->handle_with({[this, rank](const message::Message& news) { handle(rank, news); },
                                 [this, rank](const std::string& /*how*/) {
                                   workers_.at(rank).control.reset();
                                   retire_if_gone(rank);
                                 }});
    worker.control->send(message::Prepare{rank, world_size});
    if (!paused_) watch_output(rank);
  }

  void handle(int rank, const message::Message& message) {
    std::visit(
        message::Cases{[&](const message::Prepared& answer) { answer_prepare(answer.error); },
                       [&](const message::Running& news) {
                         workers_.at(rank).process_group = news.process_group;
                       },
                       [&](const message::Settled& news) { send_(news); },
                       [&](const message::RankEnded& news) { end_rank(news); },
                       [](const auto& /*other*/) {}},
        message);
  }

  // Answers once: at the first error, or when all workers are ready.
  void answer_prepare(const std::string& error) {
    if (unprepared_ == 0) return;
    unprepared_ = error.empty() ? unprepared_ - 1 : 0;
    if (unprepared_ > 0) return;
    send_(message::Prepared{local_endpoint(master_port_).port, error,
                            spec_.resources.nodes == 1 || sees_directory(spec_)});
  }

  void watch_output(int rank) {
    Rank& worker = workers_.at(rank);
    if (!worker.output) return;
    worker.readable =
        loop_.on_readable(worker.output.get(), [this, rank] { forward_output(rank); });
  }

  // Returns whether there was any output.
  bool forward_output(int rank) {
    Rank& worker = workers_.at(rank);
    std::array<char, 65536> buffer;
    const ssize_t got = ::read(worker.output.get(), buffer.data(), buffer.size());
    if (got == 0) {
      worker.readable.reset();
      worker.output = Fd();
    }
    if (got <= 0) return false;
    worker.last_output = Clock::steady_time();
    send_(message::Output{rank, std::string(buffer.data(), got)});
    return true;
  }

  // Takes no more than a pipe can hold, since a leftover child may go on writing.
  void drain_output(int rank) {
    int reads_left = 16;
    while (reads_left-- > 0 && forward_output(rank)) {
    }
  }

  void end_rank(const message::RankEnded& news) {
    drain_output(news.record.rank);  // a failure's report includes the last lines
    workers_.at(news.record.rank).ended = true;
    send_(news);
  }

  // A worker is gone when it has been reaped and its last message has been read.
  void retire_if_gone(int rank) {
    const Rank& worker = workers_.at(rank);
    if (worker.control || !worker.worker_exit) return;
    const ExitStatus status = *worker.worker_exit;
    if (!worker.ended && (started_ || !status.succeeded())) {
      if (worker.process_group != 0) ::kill(-worker.process_group, SIGTERM);
      end_rank({{rank, host_name(), status.code, status.signal}, "its worker " + status.text()});
    }
    --alive_;
    become_idle_if_all_gone();
  }

  void become_idle_if_all_gone() {
    if (alive_ > 0) return;
    meter_.reset();
    reaper_.end_all(spec_.resources.grace, [this] {
      for (const auto& [rank, worker] : workers_) drain_output(rank);
      workers_.clear();
      send_(message::Idle{});
    });
  }

  EventLoop& loop_;
  const job::JobSpec& spec_;
  SupervisorOptions options_;
  int ranks_;
  Send send_;
  ScratchDir scratch_{scratch_prefix(spec_.id)};
  Fd tripwire_ = make_pipe().write;
  Reaper reaper_;
  std::map<int, Rank> workers_;
  std::optional<Meter> meter_;  // while an attempt runs
  Fd master_port_;
  int unprepared_ = 0;
  int alive_ = 0;
  bool started_ = false;
  bool paused_ = false;
};

}  // namespace xrun::node
