#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <ranges>
#include <set>

#include "base/text.hpp"
#include "job/secrets.hpp"
#include "launchers/kubernetes/archive.hpp"
#include "launchers/kubernetes/driver_pod.hpp"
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

// A workload with unfinished jobs: one, or those of a pack.
struct Tracked {
  enum class Stop { no, gently, at_once };

  Job job;  // any of them, for what they share
  std::map<int, Job> jobs;
  Options options;
  Submission submission;
  std::unique_ptr<Feed> feed;  // set once its objects are made
  bool may_exist = false;      // a driver may have begun to make them
  bool may_have_run = true;    // false if it was deleted before any pod of it ran
  bool ran_out_of_memory = false;
  Stop stop_wanted = Stop::no;
  Stop stop_sent = Stop::no;
  std::map<int, Stop> cancelled;
  std::set<int> untold;  // the cancelled jobs that the pack's pod does not know of yet
  std::map<int, job::Outcome>
      endings;  // that the pod of a pack has told, and the driver does not know
  std::optional<job::Outcome> outcome;           // set if its objects had to be deleted to end it
  std::map<std::string, Seconds> deleted_since;  // by the uid of each pod that is being deleted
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
    if (options.pack > 1) check_packable(spec);
    // The pod's own folder must stay the working directory, also with uploaded code.
    if (const config::Value* folder = options.container.child("workingDir");
        folder != nullptr && spec.resources.workdir.empty())
      spec.resources.workdir = folder->text();
    if (options.kind == Kind::trainjob)
      job_manifests({std::make_shared<job::JobSpec>(spec)}, "check",
                    {});  // throws for what it lacks
    if (options.claim.empty()) {
      context_.notice(
          "there is no launcher.claim, so only what is streamed will survive the pods: metrics, "
          "events and logs, but no checkpoint or other file");
    }
  }

  std::string describe(const std::vector<Job>& jobs) const override {
    std::string text;
    for (const auto& group : group_in_packs(jobs, context_.sweep))
      text += describe_submission(group);
    return text;
  }

  void submit(const std::vector<Job>& jobs) override {
    for (const Job& job : jobs) cluster_for(*job);  // throws before any job is submitted
    track_anew(jobs);
    start_what_fits();
    poll_soon();
  }

  void adopt(const Job& job, const std::string& handle) override {
    auto submission = Submission::load(context_.sweep, job->index);
    if (!submission) throw Error("its submitter ended before it reached the cluster");
    Tracked& tracked = track(job, *submission);
    tracked.may_exist = true;
    if (!handle.empty() || tracked.feed) open_feed(tracked);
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
      if (!places_.contains(index)) continue;
      Tracked& tracked = workloads_.at(places_.at(index));
      Tracked::Stop& how = tracked.cancelled[index];
      how = std::max(how, at_once ? Tracked::Stop::at_once : Tracked::Stop::gently);
      tracked.untold.insert(index);
      if (tracked.cancelled.size() == tracked.jobs.size())
        tracked.stop_wanted = std::max(tracked.stop_wanted, how);
      if (!tracked.feed && tracked.may_exist) open_feed(tracked);
      if (!tracked.feed) end(index, std::nullopt);
    }
    poll_soon();
    poll_cluster(true);
  }

  bool needs_driver() const override {
    return std::ranges::any_of(std::views::values(workloads_), [](const Tracked& tracked) {
      const bool has_others = tracked.cancelled.size() < tracked.jobs.size();
      return !tracked.feed || tracked.stop_sent < tracked.stop_wanted ||
             (has_others && !tracked.untold.empty());
    });
  }

  bool start_driver(const job::JobSpec& spec, const Words& /*command*/) override {
    if (!Options::of(spec).driver_job) return false;
    context_.notice("sending the sweep to a driver in the cluster");
    send_sweep(context_.sweep, spec, cluster_of_sweep(spec));
    return true;
  }

  bool fetch_sweep(bool recall) override { return fetch_sweep_from_pod(context_.sweep, recall); }

  std::optional<bool> uploads_code(const job::JobSpec& spec) const override {
    return Options::of(spec).upload;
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
      size = extract_tar(home.path, [&] { return tar.read(Seconds(120)); });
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
    // Other jobs of its pack may still need it.
    if (Options::of(spec).pack > 1 && !exists(read_mark(context_.sweep, made->name))) return;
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

  Kubectl cluster_of_sweep(const job::JobSpec& spec) {
    const auto made = Submission::load(context_.sweep, spec.index);
    return made ? made->kubectl : cluster_for(spec);
  }

  void track_anew(const std::vector<Job>& jobs) {
    for (const auto& group : group_in_packs(jobs, context_.sweep)) {
      const Submission submission =
          Submission::record(context_.sweep, group, cluster_for(*group.front()));
      for (const auto& [name, has_default] : secret_variables(*group.front())) {
        if (has_default || std::getenv(name.c_str()) != nullptr) continue;
        context_.notice(fmt::format(
            "{} is not set here, so pods must get it from the image or launcher.container", name));
      }
      for (const Job& job : group) {
        // A directory that was pulled is out of date from now on, and readers go back to the
        // mirror.
        std::error_code missing;
        std::filesystem::remove(context_.sweep.job(job->index).manifest(), missing);
        track(job, submission);
      }
    }
  }

  Tracked& track(const Job& job, const Submission& submission) {
    const int place = places_[job->index] =
        numbers_.try_emplace(submission.name, numbers_.size()).first->second;
    Tracked& tracked = workloads_[place];
    if (!tracked.job)
      tracked = {.job = job, .options = Options::of(*job), .submission = submission};
    tracked.jobs[job->index] = job;
    return tracked;
  }

  void open_feed(Tracked& tracked) {
    if (!tracked.feed)
      tracked.feed = std::make_unique<Feed>(context_, tracked.job, tracked.submission,
                                            [this] { poll_soon(); });
    if (tracked.options.pack == 1) return;
    for (const auto& [index, job] : tracked.jobs) tracked.feed->add_to_pack(*job);
  }

  void start_what_fits() {
    auto started = std::ranges::count_if(
        workloads_, [](const auto& entry) { return entry.second.feed != nullptr; });
    for (auto next = workloads_.begin(); next != workloads_.end();) {
      Tracked& tracked = next++->second;
      if (tracked.feed) continue;
      const int index = tracked.jobs.begin()->first;
      const int most = tracked.job->resources.parallel;
      if (most > 0 && started >= most / (tracked.options.pack > 1 ? side_by_side(*tracked.job) : 1))
        continue;
      try {
        started += start(tracked) ? 1 : 0;
      } catch (const QuotaIsFull& error) {
        report(tracked, {.detail = "the namespace's quota is full"});
        if (told_obstacles_.insert("quota").second)
          context_.notice(fmt::format("jobs wait for room: {}", error.what()));
        try_step([&] { make_room(tracked.submission.kubectl, tracked.options.kind); });
        return;
      } catch (const Unreachable& error) {
        return report_error(error);
      } catch (const Error& error) {
        context_.notice(fmt::format("the cluster refused job {}: {}", index, error.what()));
        end_all(tracked, job::failed(error.what()));
      }
    }
  }

  // A command that only looks marks nothing in the cluster, so its marks are in the sweeps.
  void make_room(const Kubectl& kubectl, Kind kind) const {
    delete_read_jobs(kubectl, kind);
    Words words{"delete", resource_name(kind), "--ignore-not-found", "--wait=false"};
    const std::size_t without_names = words.size();
    for (const auto& [name, sweep] : sweeps_of_workloads(kubectl, kind)) {
      std::error_code unreadable;
      if (exists(read_mark({context_.sweep.path.parent_path() / sweep}, name), unreadable))
        words.push_back(name);
    }
    if (words.size() > without_names) kubectl.run(words);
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
    const Secrets secrets = code_.secrets_for(*tracked.job, submission, workloads_.size());
    const auto jobs = std::views::values(tracked.jobs);
    tracked.may_exist = true;
    create_objects(job_manifests({jobs.begin(), jobs.end()}, submission.name, secrets),
                   tracked.options, submission.kubectl);
    open_feed(tracked);
    report(tracked, {.handle = submission.kubectl.name_space + "/" + submission.name});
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
      workloads_.empty() ? timer_.reset() : poll_after(pause_);
    });
  }

  // Returns whether all clusters answered.
  bool for_each_workload(Seconds timeout,
                         const std::function<void(Tracked&, const Workload&)>& step) {
    std::map<Group, std::map<std::string, int>> groups;  // each has its workloads' places by name
    for (const auto& [place, tracked] : workloads_) {
      const Submission& made = tracked.submission;
      if (tracked.feed) groups[{made.kubectl, tracked.options.kind}][made.name] = place;
    }
    bool have_answered = true;
    for (const auto& [group, places] : groups) {
      try {
        const auto names = std::views::keys(places);
        const auto seen = observe(group.first, group.second, {names.begin(), names.end()}, timeout);
        for (const auto& [name, place] : places) step(workloads_.at(place), seen.at(name));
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
    // Jobs of a pack may have ended before the stop, in a pod that is gone.
    const bool needs_outcome = tracked.stop_wanted == Tracked::Stop::no ||
                               (tracked.options.pack > 1 && tracked.may_have_run);
    tracked.ran_out_of_memory |= workload.ran_out_of_memory();
    if (workload.is_unaware && !tracked.outcome) {
      if (!try_step([&] { tracked.feed->update(workload, false); })) return;
      tracked.outcome = outcome_of(tracked, workload);
      tracked.stop_wanted = std::max(tracked.stop_wanted, Tracked::Stop::gently);
    }
    if (!workload.is_over() || workload.is_unaware) {
      try_step([&] { tracked.feed->update(workload, follow); });
      try_step([&] { cancel_in_pack(tracked, workload); });
      try_step([&] { delete_unwanted(tracked, workload); });
      try_step([&] { remove_pods_of_dead_nodes(tracked, workload); });
      report_progress(tracked, workload);
      end_packed_jobs(tracked);
    } else if (try_step([&] { tracked.feed->finish(workload, needs_outcome); })) {
      if (workload.state != Workload::State::gone)
        mark_as_read(tracked.submission, tracked.options.kind);
      conclude(tracked, tracked.outcome.value_or(outcome_of(tracked, workload)));
    }
  }

  // A pod that does not run cannot be told. Its pack is then deleted, and made anew for the others.
  static void cancel_in_pack(Tracked& tracked, const Workload& workload) {
    if (tracked.untold.empty() || tracked.stop_wanted != Tracked::Stop::no) return;
    if (workload.leader() == nullptr) {
      tracked.stop_wanted = Tracked::Stop::gently;
      return;
    }
    for (const int index : tracked.untold) {
      Words action{"cancel", "--name", tracked.submission.name, "--job", std::to_string(index)};
      if (tracked.cancelled.at(index) == Tracked::Stop::at_once) action.emplace_back("--kill");
      tracked.submission.kubectl.run(
          exec_in(workload.leader()->name, Kind::job, *tracked.job, action));
    }
    tracked.untold.clear();
  }

  // The last job's end waits for that of the pod.
  void end_packed_jobs(Tracked& tracked) {
    tracked.endings.merge(tracked.feed->take_endings());
    while (!tracked.endings.empty() && tracked.jobs.size() > 1) {
      const auto ending = tracked.endings.extract(tracked.endings.begin());
      end(ending.key(), ending.mapped());
    }
  }

  // Ends the jobs of a workload that is over.
  void conclude(Tracked& tracked, const job::Outcome& outcome) {
    std::ofstream(read_mark(context_.sweep, tracked.submission.name)).close();
    if (tracked.options.pack == 1) return end_all(tracked, outcome);
    tracked.endings.merge(tracked.feed->take_endings());
    std::set<int> killed;  // for memory
    for (const auto& [index, job] : tracked.jobs) {
      const job::History history = job::read_history(context_.sweep.mirror(index));
      if (tracked.ran_out_of_memory && !history.attempts.empty() && !history.outcome)
        killed.insert(index);
    }
    const bool is_made_anew =
        !killed.empty() || (!tracked.outcome && tracked.stop_sent != Tracked::Stop::no);
    std::vector<Job> others;
    std::map<int, std::optional<job::Outcome>> ends;
    for (const auto& [index, job] : tracked.jobs) {
      const auto own = job::read_history(context_.sweep.mirror(index)).outcome;
      if (const auto ending = tracked.endings.find(index); ending != tracked.endings.end()) {
        ends[index] = ending->second;
      } else if (own && own->status == job::Status::succeeded) {
        ends[index] = own;
      } else if (is_made_anew && !tracked.cancelled.contains(index) && !killed.contains(index) &&
                 (!own || own->interrupted)) {
        others.push_back(job);
      } else {
        // A pack succeeds whatever becomes of its jobs.
        ends[index] = outcome.failure ? std::optional(outcome) : std::nullopt;
      }
    }
    for (const auto& [index, ending] : ends) end(index, ending);
    for (const Job& job : others) forget(job->index);
    track_anew(others);
  }

  // Is there once a workload is over and its log has been read.
  static Path read_mark(const job::SweepDir& sweep, const std::string& name) {
    return sweep.launcher_files("kubernetes") / (name + ".read");
  }

  // Only a pod's kubelet ends its deletion, and until then the pod is not replaced.
  static void remove_pods_of_dead_nodes(Tracked& tracked, const Workload& workload) {
    constexpr Seconds time_for_a_live_node{20};
    const Seconds now = std::chrono::steady_clock::now().time_since_epoch();
    for (const Pod& pod : workload.pods) {
      if (!pod.is_being_deleted || pod.is_over) continue;
      const Seconds since = tracked.deleted_since.try_emplace(pod.uid, now).first->second;
      if (now - since < pod.grace + time_for_a_live_node) continue;
      tracked.submission.kubectl.run({"delete", "pod", pod.name, "--force", "--grace-period=0",
                                      "--ignore-not-found", "--wait=false"});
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
    if (workload.is_unaware) {
      context_.notice(fmt::format(
          "run {0} has ended, but the cluster goes on with it. 'xrun wait {0}' stops that.",
          spec.id));
    }
    if (!workload.is_over() || workload.is_unaware) {
      report_progress(tracked, workload);
      return end_packed_jobs(tracked);
    }
    // Only a driver can make a new pack for the jobs that had not started.
    if (tracked.options.pack > 1 && workload.ran_out_of_memory()) {
      context_.notice(fmt::format("a pod ran out of memory; 'xrun wait {}' runs its other jobs",
                                  context_.sweep.name()));
      return end_packed_jobs(tracked);
    }
    if (is_whole) return conclude(tracked, outcome_of(tracked, workload));
    if (tracked.options.pack > 1) return end_packed_jobs(tracked);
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
      tracked.may_have_run = !workload.is_untouched();
      if (tracked.stop_wanted == Tracked::Stop::at_once) kill_pods(tracked, workload);
      kubectl.run({"delete", resource_name(tracked.options.kind), selector, "--wait=false"});
      tracked.stop_sent = tracked.stop_wanted;
      return;
    }
    for (const Pod& pod : workload.pods) {
      const bool is_to_be_replaced = pod.lingers_after > 0;
      if ((!workload.has_ended() && !is_to_be_replaced) || pod.is_over || pod.is_being_deleted)
        continue;
      kubectl.run({"delete", "pod", pod.name, "--ignore-not-found", "--wait=false"});
    }
  }

  // A kubelet does not shorten a grace that has begun, so such a pod is told from inside.
  void kill_pods(const Tracked& tracked, const Workload& workload) const {
    const Kubectl& kubectl = tracked.submission.kubectl;
    for (const Pod& pod : workload.pods) {
      if (!pod.is_being_deleted || !pod.is_running) continue;
      try {
        kubectl.run(exec_in(pod.name, tracked.options.kind, *tracked.job, {"kill"}), {},
                    brief_timeout);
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
    JobUpdate update;
    if (workload.obstacle) {
      update.detail = workload.obstacle->summary;
      if (told_obstacles_.insert(update.detail + workload.obstacle->variant).second) {
        context_.notice(fmt::format("job {} is stuck: {}", index, workload.obstacle->text()));
      }
    } else if (workload.state == Workload::State::suspended) {
      update.detail = tracked.options.queue.empty()
                          ? "it is suspended"
                          : "the queue " + tracked.options.queue + " has not admitted it";
    } else if (workload.pods.empty() && tracked.options.kind != Kind::job) {
      update.detail = "Kubeflow's operator has not made its pods";
    }
    if (workload.leader() != nullptr || workload.has_ended())
      update.phase = JobUpdate::Phase::running;
    report(tracked, update);
  }

  void report(const Tracked& tracked, JobUpdate update) const {
    for (const auto& [index, job] : tracked.jobs) {
      update.index = index;
      context_.report(update);
    }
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
    forget(index);
  }

  void end_all(const Tracked& tracked, const job::Outcome& outcome) {
    for (const auto& [index, job] : std::map(tracked.jobs)) end(index, outcome);
  }

  void forget(int index) {
    const auto tracked = workloads_.find(places_.extract(index).mapped());
    tracked->second.jobs.erase(index);
    tracked->second.cancelled.erase(index);
    tracked->second.untold.erase(index);
    if (tracked->second.jobs.empty()) workloads_.erase(tracked);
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
  std::map<int, Tracked> workloads_;    // by their places in the order of submission
  std::map<std::string, int> numbers_;  // those places, by name
  std::map<int, int> places_;           // and by job
  CodeSender code_{context_.sweep};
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
