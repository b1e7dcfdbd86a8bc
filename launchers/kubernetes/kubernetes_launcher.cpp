#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/text.hpp"
#include "job/secrets.hpp"
#include "launchers/kubernetes/feed.hpp"
#include "launchers/kubernetes/pod.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::launchers::kubernetes {
namespace {

constexpr Seconds shortest_pause{0.5};
constexpr Seconds longest_pause{5};
constexpr Seconds brief_timeout{10};  // for a single poll, such as that of `xrun ls`

// The jobs that one kubectl command can be about.
using Group = std::pair<Kubectl, Kind>;

struct Tracked {
  enum class Stop { no, gently, at_once };

  Job job;
  Options options;
  Submission submission;
  std::unique_ptr<Feed> feed;  // set once its objects are made
  bool may_exist = false;      // a driver may have begun to make them
  Stop stop_wanted = Stop::no;
  Stop stop_sent = Stop::no;
};

// Returns a spec whose pods run the xrun that is on the PATH of `image`.
job::JobSpec with_xrun_from(job::JobSpec spec, const std::string& image) {
  config::Value options = config::parse_config(spec.launcher_options, "launcher");
  options.put("xrun_image", image);
  options.put("xrun", Options().xrun);
  spec.launcher_options = config::to_yaml(options);
  spec.xrun = copied_xrun;
  return spec;
}

class KubernetesLauncher : public Launcher {
 public:
  explicit KubernetesLauncher(LauncherContext context) : context_(std::move(context)) {}

  bool shares_files() const override { return false; }

  void prepare(job::JobSpec& spec, const config::Value& given) override {
    const Options options = Options::parse(given);
    if (!spec.meeting.rendezvous.empty()) {
      throw UsageError("pods find each other by name, so leave out launcher.rendezvous");
    }
    spec.dir = job::SweepDir{Path(runs_mount) / spec.sweep}.job(spec.index).path;
    spec.xrun = options.xrun_image.empty() ? options.xrun : copied_xrun;
    spec.meeting = {.token_file = fmt::format("{}/token", spec_mount), .nodes_are_replaced = true};
    if (options.claim.empty()) {
      context_.notice(
          "there is no launcher.claim, so only what is streamed will survive the pods: metrics, "
          "events and logs, but no checkpoint or other file");
    }
  }

  std::string describe(const std::vector<Job>& jobs) const override {
    std::string text;
    for (const Job& job : jobs) text += describe_submission(*job);
    return text;
  }

  void submit(const std::vector<Job>& jobs) override {
    for (const Job& job : jobs) cluster_for(*job);  // throws before any job is submitted
    for (const Job& job : jobs) track(job, new_submission(*job));
    start_what_fits();
    poll_soon();
  }

  void adopt(const Job& job, const std::string& handle) override {
    auto submission = Submission::load(context_.sweep, job->index);
    if (!submission) throw Error("its submitter ended before it reached the cluster");
    Tracked& tracked = track(job, std::move(*submission));
    tracked.may_exist = true;
    if (!handle.empty()) open_feed(tracked);
    poll_soon();
  }

  void poll() override { poll_cluster(false); }

  // This runs only `kubectl get` and `kubectl logs`.
  void inspect(const std::vector<UnfinishedJob>& jobs) override {
    for (const auto& [job, handle] : jobs) {
      if (!handle.empty()) adopt(job, handle);
    }
    for_each_workload(brief_timeout, std::bind_front(&KubernetesLauncher::inspect_job, this));
  }

  void cancel(const std::vector<int>& indices, bool at_once) override {
    for (const int index : indices) {
      const auto found = jobs_.find(index);
      if (found == jobs_.end()) continue;
      Tracked& tracked = found->second;
      tracked.stop_wanted =
          std::max(tracked.stop_wanted, at_once ? Tracked::Stop::at_once : Tracked::Stop::gently);
      if (!tracked.feed && tracked.may_exist) open_feed(tracked);
      if (!tracked.feed) end(index, std::nullopt);
    }
    poll_soon();
    poll_cluster(true);
  }

  bool needs_driver() const override {
    return std::ranges::any_of(jobs_, [](const auto& entry) {
      return !entry.second.feed || entry.second.stop_sent < entry.second.stop_wanted;
    });
  }

  // Once the job has ended, the copy takes the place of the mirror.
  std::uint64_t pull(const job::JobSpec& spec, bool has_ended,
                     const std::string& xrun_image) override {
    const auto made = Submission::load(context_.sweep, spec.index);
    if (!made) throw Error("it never reached the cluster");
    const Workload workload =
        observe(made->kubectl, Options::of(spec).kind, {made->name}).at(made->name);
    // The job's own pod has the job's xrun, so another one needs a reader.
    const Pod* leader = xrun_image.empty() ? workload.leader() : nullptr;
    const job::JobDir home = context_.sweep.job(spec.index);
    std::uint64_t size = 0;
    const auto extract = [&](KubectlStream& tar) {
      size = extract_tar(home, [&] { return tar.read(Seconds(120)); });
    };
    run_on_directory(xrun_image.empty() ? spec : with_xrun_from(spec, xrun_image), made->kubectl,
                     leader, Seconds(600), {"pack", "--dir", spec.dir}, extract);
    if (has_ended) write_atomically(home.manifest(), job::serialize(spec));
    return size;
  }

  void clean_up(const job::JobSpec& spec) override {
    const auto made = Submission::load(context_.sweep, spec.index);
    if (!made) return;
    const std::string resource = resource_name(Options::of(spec).kind);
    const Answer answer = ask({made->kubectl.command(
        {"delete", resource, made->name, "--ignore-not-found", "--wait=false"})});
    if (answer.error.empty()) return;
    context_.notice(fmt::format("{} stays in the cluster: {}", made->name, answer.error));
  }

 private:
  // The cluster that a job's settings name, once it is known to be fit for the job.
  const Kubectl& cluster_for(const job::JobSpec& spec) {
    const Options options = Options::of(spec);
    const Group named{{options.context, options.name_space}, options.kind};
    if (!clusters_.contains(named)) {
      const Kubectl pinned = named.first.pinned();
      check_access(pinned, options.kind);
      clusters_[named] = pinned;
    }
    return clusters_.at(named);
  }

  Submission new_submission(const job::JobSpec& spec) {
    Submission submission = Submission::record(context_.sweep, spec, cluster_for(spec));
    for (const auto& [name, has_default] : secret_variables(spec)) {
      if (has_default || std::getenv(name.c_str()) != nullptr) continue;
      context_.notice(fmt::format(
          "{} is not set here, so pods must get it from the image or launcher.container", name));
    }
    // A directory that was pulled is out of date from now on, and readers go back to the mirror.
    std::error_code missing;
    std::filesystem::remove(context_.sweep.job(spec.index).manifest(), missing);
    return submission;
  }

  Tracked& track(const Job& job, Submission submission) {
    Tracked tracked{job, Options::of(*job), std::move(submission)};
    return jobs_.insert_or_assign(job->index, std::move(tracked)).first->second;
  }

  void open_feed(Tracked& tracked) {
    tracked.feed = std::make_unique<Feed>(context_, tracked.job, tracked.submission.kubectl,
                                          [this] { poll_soon(); });
  }

  void start_what_fits() {
    auto started = std::ranges::count_if(
        jobs_, [](const auto& entry) { return entry.second.feed != nullptr; });
    for (auto next = jobs_.begin(); next != jobs_.end();) {
      auto& [index, tracked] = *next++;
      if (tracked.feed) continue;
      const int most = tracked.job->resources.parallel;
      if (most > 0 && started >= most) continue;
      try {
        started += start(tracked) ? 1 : 0;
      } catch (const Unreachable& error) {
        return report_error(error);
      } catch (const Error& error) {
        context_.notice(fmt::format("the cluster refused job {}: {}", index, error.what()));
        end(index, job::failed(error.what()));
      }
    }
  }

  bool start(Tracked& tracked) {
    const Submission& submission = tracked.submission;
    for (const std::string& name : submission.secrets) {
      if (std::getenv(name.c_str()) != nullptr) continue;
      context_.notice(
          fmt::format("jobs of {0} wait for a secret. Export {1}, and run 'xrun wait {0}'.",
                      context_.sweep.name(), name));
      return false;
    }
    tracked.may_exist = true;
    create_objects(context_.sweep, *tracked.job, submission);
    open_feed(tracked);
    context_.report({.index = tracked.job->index,
                     .handle = submission.kubectl.name_space + "/" + submission.name});
    poll_soon();
    return true;
  }

  // The longer nothing happens, the less often the cluster is asked.
  void poll_soon() { poll_after(shortest_pause); }

  void poll_after(Seconds pause) {
    pause_ = pause;
    timer_ = context_.loop.after(pause, [this] {
      pause_ = std::min(pause_ * 1.3, longest_pause);
      poll_cluster(true);
      jobs_.empty() ? timer_.reset() : poll_after(pause_);
    });
  }

  // Returns whether all clusters answered.
  bool for_each_workload(Seconds timeout,
                         const std::function<void(Tracked&, const Workload&)>& step) {
    std::map<Group, std::map<std::string, int>> groups;  // each has its jobs' indices by name
    for (const auto& [index, tracked] : jobs_) {
      const Submission& made = tracked.submission;
      if (tracked.feed) groups[{made.kubectl, tracked.options.kind}][made.name] = index;
    }
    bool have_answered = true;
    for (const auto& [group, indices] : groups) {
      try {
        const auto names = std::views::keys(indices);
        const auto workloads =
            observe(group.first, group.second, {names.begin(), names.end()}, timeout);
        for (const auto& [name, index] : indices) step(jobs_.at(index), workloads.at(name));
      } catch (const Error& error) {
        report_error(error);
        have_answered = false;
      }
    }
    return have_answered;
  }

  void poll_cluster(bool follow) {
    const auto step = std::bind_front(&KubernetesLauncher::drive_job, this, follow);
    if (for_each_workload(follow ? usual_timeout : brief_timeout, step)) start_what_fits();
  }

  // A log that cannot be read holds up neither other jobs nor a cancellation.
  void drive_job(bool follow, Tracked& tracked, const Workload& workload) {
    const bool needs_outcome = tracked.stop_wanted == Tracked::Stop::no;
    if (!workload.is_over()) {
      try_step([&] { tracked.feed->update(workload, follow); });
      try_step([&] { delete_unwanted(tracked, workload); });
      report_progress(tracked, workload);
    } else if (try_step([&] { tracked.feed->finish(workload, needs_outcome); })) {
      end(tracked.job->index, outcome_of(tracked, workload));
    }
  }

  void inspect_job(Tracked& tracked, const Workload& workload) {
    const job::JobSpec& spec = *tracked.job;
    const bool is_whole = tracked.feed->read_logs(workload);
    const std::string remedy =
        fmt::format("'xrun wait {}' reads the rest from its directory", spec.id);
    if (!is_whole) {
      context_.notice(fmt::format("the cluster has dropped output of run {}; {}", spec.id, remedy));
    }
    if (!workload.is_over()) return report_progress(tracked, workload);
    if (is_whole) return end(spec.index, outcome_of(tracked, workload));
    // If the job's own events tell its status, it stays unfinished, so that the notice is repeated.
    const auto own = job::read_history(context_.sweep.mirror(spec.index)).outcome;
    if (own && !own->interrupted) return;
    job::Outcome outcome = outcome_of(tracked, workload);
    if (outcome.failure) outcome.failure->reason += "; " + remedy;
    context_.report({.index = spec.index,
                     .phase = JobUpdate::Phase::ended,
                     .outcome = outcome,
                     .is_provisional = true});
  }

  void delete_unwanted(Tracked& tracked, const Workload& workload) {
    const Kubectl& kubectl = tracked.submission.kubectl;
    const std::string selector = selector_for({tracked.submission.name});
    if (tracked.stop_sent < tracked.stop_wanted) {
      if (tracked.stop_wanted == Tracked::Stop::at_once) kill_pods(tracked, workload);
      kubectl.run({"delete", resource_name(tracked.options.kind), selector, "--wait=false"});
      tracked.stop_sent = tracked.stop_wanted;
      return;
    }
    for (const Pod& pod : workload.pods) {
      if (!workload.has_ended() || pod.is_over || pod.is_being_deleted) continue;
      kubectl.run({"delete", "pod", pod.name, "--ignore-not-found", "--wait=false"});
    }
  }

  // A kubelet does not shorten a grace that has begun, so such a pod is told from inside.
  void kill_pods(const Tracked& tracked, const Workload& workload) const {
    const Kubectl& kubectl = tracked.submission.kubectl;
    for (const Pod& pod : workload.pods) {
      if (!pod.is_being_deleted || !pod.is_running) continue;
      try {
        kubectl.run({"exec", pod.name, "--container=" + container_name(tracked.options.kind), "--",
                     tracked.job->xrun, "pod", "kill"});
      } catch (const Error& error) {
        if (!contains(error.what(), "Forbidden")) continue;  // it has just ended
        context_.notice(fmt::format("{} keeps its grace: {}", pod.name, error.what()));
      }
    }
    kubectl.run(
        {"delete", "pods", selector_for({tracked.submission.name}), "--now", "--wait=false"});
  }

  void report_progress(const Tracked& tracked, const Workload& workload) {
    const int index = tracked.job->index;
    JobUpdate update{.index = index};
    if (workload.obstacle) {
      update.detail = workload.obstacle->summary;
      if (told_obstacles_.insert(update.detail + workload.obstacle->variant).second) {
        context_.notice(fmt::format("job {} is stuck: {}", index, workload.obstacle->text()));
      }
    } else if (workload.state == Workload::State::suspended) {
      update.detail = tracked.options.queue.empty()
                          ? "it is suspended"
                          : "the queue " + tracked.options.queue + " has not admitted it";
    } else if (workload.pods.empty() && tracked.options.kind == Kind::pytorchjob) {
      update.detail = "Kubeflow's operator has not made its pods";
    }
    if (workload.leader() != nullptr || workload.has_ended())
      update.phase = JobUpdate::Phase::running;
    context_.report(update);
  }

  job::Outcome outcome_of(const Tracked& tracked, const Workload& workload) const {
    if (workload.state == Workload::State::succeeded) return {};
    const job::JobDir mirror = context_.sweep.mirror(tracked.job->index);
    job::Outcome outcome = job::failed(workload.message);
    if (workload.state == Workload::State::gone) {
      const auto own = job::read_history(mirror).outcome;
      const bool was_stopped = own && own->interrupted;
      outcome = {was_stopped ? job::Status::cancelled : job::Status::lost, true,
                 job::Failure{tracked.submission.name + " was deleted from the cluster"}};
    }
    const auto first =
        std::ranges::find_if(workload.pods, [](const Pod& pod) { return pod.failure.has_value(); });
    if (first != workload.pods.end()) outcome.failure = first->failure;
    outcome.failure->log = job::mask_for(*tracked.job).apply(last_lines(mirror.log(0), 20));
    return outcome;
  }

  void end(int index, const std::optional<job::Outcome>& outcome) {
    context_.report_end(index, outcome);
    jobs_.erase(index);
  }

  bool try_step(const std::function<void()>& step) const {
    try {
      step();
      return true;
    } catch (const Error& error) {
      report_error(error);
      return false;
    }
  }

  void report_error(const Error& error) const {
    context_.notice(fmt::format("cannot check on the jobs of {}, which go on: {}",
                                context_.sweep.name(), error.what()));
  }

  LauncherContext context_;
  std::map<Group, Kubectl> clusters_;
  std::map<int, Tracked> jobs_;  // the unfinished ones
  std::set<std::string> told_obstacles_;
  Seconds pause_ = shortest_pause;
  EventLoop::Watch timer_;
};

}  // namespace
}  // namespace xrun::launchers::kubernetes

namespace xrun::launchers {

LauncherKind kubernetes_launcher() {
  using namespace kubernetes;
  return {"kubernetes", Options::keys(), make_launcher<KubernetesLauncher>, {pod_command()}, probe};
}

}  // namespace xrun::launchers
