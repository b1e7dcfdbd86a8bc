// Process 1 of a pod that runs one node of a job, or a pack of jobs.

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <fstream>
#include <thread>

#include "base/reaper.hpp"
#include "base/text.hpp"
#include "launchers/kubernetes/pod.hpp"
#include "launchers/kubernetes/stream.hpp"
#include "launchers/kubernetes/upload.hpp"
#include "node/supervisor.hpp"
#include "node/worker.hpp"

namespace xrun::launchers::kubernetes {
namespace {

// Once a job has ended, Kubernetes deletes the pods that still run, and their logs with them. So
// the other pods leave it to node 0's to end the job, unless that takes this long.
constexpr Seconds wait_for_node_zero{20};
// A deleted pod's log goes when it exits, and a reader may only just be connecting.
constexpr Seconds wait_for_readers{2};

constexpr Seconds time_between_updates{0.5};
constexpr Seconds time_between_summaries{15};
constexpr const char* termination_log = "/dev/termination-log";

// Streams a job's files to stdout. Trouble with that must not end the job.
class JobStream {
 public:
  // `place` is the job's index if it is in a pack.
  explicit JobStream(job::JobSpec spec, std::optional<int> place = {})
      : spec_(std::move(spec)), sender_({spec_.dir}, {}, write_to_stdout, place) {}

  void update() {
    if (!spool_ && !node::sees_directory(spec_)) return;
    trying([&] {
      if (!spool_) spool_.emplace(job::JobDir{spec_.dir});
      sender_.send_updates([&] { trying([this] { spool_->update(); }); });
    });
  }
  void summarize() { sender_.send_summary(); }
  void finish() {
    update();
    summarize();
  }

 private:
  void trying(const std::function<void()>& step) {
    try {
      step();
    } catch (const std::exception& error) {
      if (std::exchange(trouble_, error.what()) == error.what()) return;
      std::fprintf(stderr, "xrun: cannot stream the job's files: %s\n", error.what());
    }
  }

  job::JobSpec spec_;
  Sender sender_;
  std::optional<MetricsSpool> spool_;  // set once rank 0 has made the directory
  std::string trouble_;
};

// Runs the supervisor, and on node 0 streams the job's files.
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
    watches_.push_back(loop_.every(time_between_updates, [this] { stream_.update(); }));
    watches_.push_back(loop_.every(time_between_summaries, [this] { stream_.summarize(); }));
  }

  int run() {
    loop_.run_until([this] { return is_alone_ && !error_watch_; });
    if (leads_) stream_.finish();
    return exit_status();
  }

  std::string reason() const { return node::reason_in(last_errors_); }

  void wait_for_others(int status) {
    if (leads_ && is_told_to_stop_) linger(wait_for_readers);
    if (!leads_ && status != pod_interrupted) linger(wait_for_node_zero);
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

  job::JobSpec spec_;
  bool leads_;
  EventLoop loop_;
  Reaper reaper_{loop_};
  JobStream stream_{spec_};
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

int run_node_pod(const Words& words) {
  // --first is the rank of the first node of this pod's template, and --index counts from there.
  const int rank = number_in(words, "--first") + number_in(words, "--index");
  const Path spec_file = option_in(words, "--spec");
  const job::JobSpec spec = job::read_spec(spec_file);
  // A TrainJob's container is started again after any failure, and the job must not be.
  const std::string once = option_in(words, "--once");
  const Path failure = Path(spec.dir).parent_path() / fmt::format(".{}.failed", once);
  if (const auto reason = once.empty() ? std::nullopt : read_file(failure)) {
    if (rank == 0) JobStream(spec).finish();
    std::ofstream(termination_log) << *reason;
    return node::node_failed;
  }
  unpack_code(spec);
  PodProcess process(spec_file, option_in(words, "--endpoint"), rank);
  const int status = process.run();
  if (status != 0) std::ofstream(termination_log) << process.reason();
  if (!once.empty() && status == node::node_failed) {
    create_directories(failure.parent_path());
    write_atomically(failure, process.reason());
  }
  if (rank == 0 || once.empty()) process.wait_for_others(status);
  return status;
}

PackFiles files_of_pack(const std::string& name) {
  const job::SweepDir specs{spec_mount};
  const job::JobSpec any =
      job::read_spec(std::filesystem::directory_iterator(specs.specs())->path());
  return {Path(any.dir).parent_path() / ".packs" / name};
}

int run_pack_pod(const Words& words) {
  const job::SweepDir specs{spec_mount};
  const std::vector<int> jobs = numbers_in(words, "--job");
  const PackFiles files = files_of_pack(option_in(words, "--name"));
  create_directories(files.stem.parent_path());
  // A job may have succeeded in an earlier pack, whose pod was gone before anybody read its log.
  for (const int index : jobs) {
    const auto own = job::read_history({job::read_spec(specs.spec(index)).dir}).outcome;
    if (own && own->status == job::Status::succeeded) write_outcome(files.ending(index), *own);
  }
  unpack_code(job::read_spec(specs.spec(jobs.front())));
  std::signal(SIGPIPE, SIG_IGN);
  std::map<int, JobStream> running;
  std::string endings;
  const auto follow = [&](const JobUpdate& update) {
    const int index = update.index;
    JobStream& stream =
        running.try_emplace(index, job::read_spec(specs.spec(index)), index).first->second;
    if (update.phase != JobUpdate::Phase::ended) return;
    stream.finish();
    running.erase(index);
    const std::string line = encode_ending(index, update.outcome.value_or(job::Outcome()));
    endings += line;
    write_to_stdout(line);
  };
  EventLoop loop;
  Pack pack(loop, {specs, jobs, files, number_in(words, "--side-by-side")}, follow);
  const auto updates = loop.every(time_between_updates, [&] {
    for (auto& [index, stream] : running) stream.update();
  });
  // A reader may have missed an ending while it filled a gap in the log.
  const auto summaries = loop.every(time_between_summaries, [&] { write_to_stdout(endings); });
  if (pack.run()) return 0;
  for (auto& [index, stream] : running) stream.finish();
  std::this_thread::sleep_for(wait_for_readers);
  return pod_interrupted;
}

}  // namespace xrun::launchers::kubernetes
