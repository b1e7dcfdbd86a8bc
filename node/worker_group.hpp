#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "base/host.hpp"
#include "base/reaper.hpp"
#include "node/channel.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::node {

// The workers of one supervisor. It carries out the coordinator's orders, and answers them.
class WorkerGroup {
 public:
  struct Options {
    Path spec_file;
    int ranks = 1;
    std::vector<int> held_descriptors;  // every worker keeps these open
  };
  using Send = std::function<void(const message::Message&)>;

  WorkerGroup(EventLoop& loop, const job::JobSpec& spec, Options options, Send send);

  void prepare(const message::Prepare& order);
  void start(const message::Start& order);
  void stop(message::Stop::How how);
  message::Silence silence() const;

  // While output is paused, ranks that fill their pipes wait.
  void pause_output();
  void resume_output();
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

  void add_worker(int rank, int world_size);
  void handle(int rank, const message::Message& message);
  void answer_prepare(const std::string& error);
  void watch_output(int rank);
  bool forward_output(int rank);
  void drain_output(int rank);
  void end_rank(const message::RankEnded& news);
  void retire_if_gone(int rank);
  void become_idle_if_all_gone();

  EventLoop& loop_;
  const job::JobSpec& spec_;
  Options options_;
  Send send_;
  ScratchDir scratch_;
  Reaper reaper_;
  std::map<int, Rank> workers_;
  Fd master_port_;
  int unprepared_ = 0;
  int alive_ = 0;
  bool started_ = false;
  bool paused_ = false;
};

}  // namespace xrun::node
