#include <fmt/format.h>

#include <map>

#include "base/shell.hpp"
#include "launchers/builtin.hpp"
#include "launchers/settings.hpp"
#include "node/lease.hpp"
#include "node/rendezvous.hpp"

namespace xrun::launchers {
namespace {

class ManualLauncher : public Launcher {
 public:
  explicit ManualLauncher(LauncherContext context) : context_(std::move(context)) {}

  bool starts_jobs() const override { return false; }
  // A node that is started early waits by itself.
  bool can_await_parent(const job::JobSpec& /*spec*/) override { return true; }

  void prepare(job::JobSpec& spec, const config::Value& options) override {
    if (const config::Value* endpoint = options.find("endpoint")) {
      spec.meeting.endpoint = text_setting("launcher.endpoint", *endpoint);
      if (!Endpoint::parse(spec.meeting.endpoint)) {
        refuse_setting("launcher.endpoint", *endpoint, "HOST or HOST:PORT");
      }
    } else if (spec.resources.nodes > 1 && spec.meeting.rendezvous.empty()) {
      throw UsageError(
          "the nodes of a manual job need a place to meet. Add launcher.endpoint=HOST:PORT, where "
          "HOST is the machine that runs node 0.");
    }
  }

  std::string describe(const std::vector<Job>& jobs) const override {
    std::string text;
    for (const Job& job : jobs) {
      for (int node = 0; node < job->resources.nodes; ++node) {
        text += shell_join({job->xrun, "node", "--spec", context_.sweep.spec(job->index),
                            "--node-rank", std::to_string(node)}) +
                '\n';
      }
    }
    return text;
  }

  void submit(const std::vector<Job>& jobs) override {
    context_.notice("run each of these commands on its own machine:");
    fmt::print("{}", describe(jobs));
    std::fflush(stdout);
    for (const Job& job : jobs) {
      const std::string handle =
          restartable_handle + std::to_string(history_of(*job).attempts.size());
      context_.report(
          {.index = job->index, .handle = handle, .detail = "its nodes are started by hand"});
      adopt(job, handle);
    }
  }

  void adopt(const Job& job, const std::string& handle) override {
    jobs_.insert_or_assign(job->index,
                           Followed{job, std::strtoul(&handle[handle.rfind(' ') + 1], nullptr, 10),
                                    node::LeaseObserver(context_.sweep.job(job->index))});
    if (!timer_) timer_ = context_.loop.every(Seconds(0.5), [this] { poll(); });
  }

  void poll() override {
    std::erase_if(jobs_, [this](auto& entry) {
      const bool ended = has_ended(entry.second);
      if (ended) context_.report_end(entry.first);
      return ended;
    });
  }

  // adopt() and poll() only read the jobs' files.
  void inspect(const std::vector<UnfinishedJob>& jobs) override {
    for (const auto& [job, handle] : jobs) adopt(job, handle);
    poll();
  }

  void cancel(const std::vector<int>& indices, bool /*at_once*/) override {
    for (const int index : indices) {
      if (const auto found = jobs_.find(index); found != jobs_.end()) ask_to_stop(found->second);
    }
  }

 private:
  struct Followed {
    Job job;
    std::size_t attempts_before = 0;
    node::LeaseObserver lease;
    std::unique_ptr<node::Dialer> dialer;
    bool is_cancelled = false;
  };

  job::History history_of(const job::JobSpec& spec) const {
    return job::read_history(context_.sweep.job(spec.index));
  }

  bool has_ended(Followed& followed) const {
    const bool is_dead = followed.lease.holder_is_dead();
    const job::History history = history_of(*followed.job);
    if (history.attempts.size() <= followed.attempts_before) return followed.is_cancelled;
    if (history.outcome && !history.outcome->interrupted) return true;
    // With etcd another node may take over, until its time to join has run out.
    const bool may_go_on = !followed.job->meeting.rendezvous.empty() && !followed.is_cancelled &&
                           followed.lease.unchanged_for() < followed.job->resources.join_timeout;
    // The lease is read again, since the job may have started after it was first read.
    return is_dead && !may_go_on && followed.lease.holder_is_dead();
  }

  void ask_to_stop(Followed& followed) {
    const job::JobSpec& spec = *followed.job;
    std::vector<Endpoint> places;
    try {
      places = node::make_rendezvous(spec, spec.meeting.endpoint, 0)->find_leader();
    } catch (const Error& error) {
      context_.notice(fmt::format("cannot reach job {}: {}", spec.index, error.what()));
    }
    followed.dialer = std::make_unique<node::Dialer>(
        context_.loop, spec.id, node::introduce(spec, context_.sweep.spec(spec.index), 0, 0),
        places,
        node::Dialer::Handlers{
            [&](std::unique_ptr<node::Channel> /*link*/) { followed.is_cancelled = true; },
            [&](const node::message::Refusal& refusal) {
              followed.is_cancelled = true;
              if (has_ended(followed)) return;
              context_.notice(refusal.reason + ". Stop its 'xrun node' with Ctrl-C.");
            }});
  }

  LauncherContext context_;
  std::map<int, Followed> jobs_;
  EventLoop::Watch timer_;
};

}  // namespace

LauncherKind manual_launcher() { return {"manual", {"endpoint"}, make_launcher<ManualLauncher>}; }

}  // namespace xrun::launchers
