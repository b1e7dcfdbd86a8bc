#include "launchers/kubernetes/pod.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>

#include "base/reaper.hpp"
#include "launchers/kubernetes/sender.hpp"
#include "node/directory.hpp"
#include "node/supervisor.hpp"

namespace xrun::launchers::kubernetes {
namespace {

// Once a job has ended, Kubernetes deletes the pods that still run, and their logs with them. So
// the other pods leave it to node 0's to end the job, unless that takes this long.
constexpr Seconds wait_for_node_zero{20};
// A deleted pod's log goes when it exits, and a reader may only just be connecting.
constexpr Seconds wait_for_readers{2};

class PodProcess {
 public:
  PodProcess(const Path& spec_file, const std::string& endpoint, int node_rank)
      : spec_(job::read_spec(spec_file)), leads_(node_rank == 0) {
    for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2}) {
      watches_.push_back(loop_.on_signal(signal, [this, signal] {
        is_told_to_stop_ = true;
        if (!status_) ::kill(supervisor_, signal);
      }));
    }
    Pipe errors = make_pipe();
    ProcessOptions node{.argv = {own_executable(), "node", "--spec", spec_file, "--endpoint",
                                 endpoint, "--node-rank", std::to_string(node_rank)},
                        .descriptors = {-1, errors.write.get(), errors.write.get()}};
    // Kubeflow's settings for torchrun would make a program that starts its own ranks join others.
    std::erase_if(node.environment,
                  [](const auto& entry) { return entry.first.starts_with("PET_"); });
    supervisor_ = reaper_.spawn(node, [this](ExitStatus status) {
      status_ = status;
      reaper_.end_all(spec_.resources.grace, [this] { is_alone_ = true; });
    });
    errors_ = std::move(errors.read);
    error_watch_ = loop_.on_readable(errors_.get(), [this] { pass_on_errors(); });
    if (!leads_) return;
    watches_.push_back(loop_.every(Seconds(0.5), [this] { stream(); }));
    watches_.push_back(loop_.every(Seconds(15), [this] { sender_.send_summary(); }));
  }

  int run() {
    loop_.run_until([this] { return is_alone_ && !error_watch_; });
    if (leads_) {
      stream();
      sender_.send_summary();
    }
    const int status = exit_status();
    if (status != 0) std::ofstream("/dev/termination-log") << node::reason_in(last_errors_);
    if (leads_ && is_told_to_stop_) linger(wait_for_readers);
    if (!leads_ && status != pod_interrupted) linger(wait_for_node_zero);
    return status;
  }

 private:
  int exit_status() const {
    if (status_->signal) return is_told_to_stop_ ? pod_interrupted : 128 + *status_->signal;
    return status_->code == node::node_interrupted ? pod_interrupted : *status_->code;
  }

  void linger(Seconds time) {
    bool is_time = false;
    const auto timer = loop_.after(time, [&] { is_time = true; });
    loop_.run_until([&] { return is_time || (!leads_ && is_told_to_stop_); });
  }

  void pass_on_errors() {
    std::array<char, 16384> buffer{};
    const ssize_t got = ::read(errors_.get(), buffer.data(), buffer.size());
    if (got <= 0) return error_watch_.reset();
    std::fwrite(buffer.data(), 1, got, stderr);
    last_errors_.erase(0, last_errors_.size() - std::min(last_errors_.size(), buffer.size()));
    last_errors_.append(buffer.data(), got);
  }

  // Trouble with the stream must not end the job.
  void stream() {
    if (!spool_ && !node::sees_directory(spec_)) return;
    const auto trying = [this](const std::function<void()>& step) {
      try {
        step();
      } catch (const std::exception& error) {
        if (std::exchange(trouble_, error.what()) == error.what()) return;
        std::fprintf(stderr, "xrun: cannot stream the job's files: %s\n", error.what());
      }
    };
    trying([&] {
      if (!spool_) spool_.emplace(job::JobDir{spec_.dir});
      sender_.send_news([&] { trying([this] { spool_->update(); }); });
    });
  }

  job::JobSpec spec_;
  bool leads_;
  EventLoop loop_;
  Reaper reaper_{loop_};
  Sender sender_{{spec_.dir}, {}, write_to_stdout};
  std::optional<MetricsSpool> spool_;  // set once rank 0 has made the directory
  std::string trouble_;
  pid_t supervisor_ = 0;
  std::optional<ExitStatus> status_;
  Fd errors_;
  std::string last_errors_;
  bool is_told_to_stop_ = false;
  bool is_alone_ = false;
  EventLoop::Watch error_watch_;
  std::vector<EventLoop::Watch> watches_;
};

}  // namespace

int run_pod(const Path& spec_file, const std::string& endpoint, int node_rank) {
  return PodProcess(spec_file, endpoint, node_rank).run();
}

}  // namespace xrun::launchers::kubernetes
