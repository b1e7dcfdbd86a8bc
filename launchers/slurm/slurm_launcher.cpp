#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "launchers/slurm/submitter.hpp"
#include "xrun/config/resolve.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::launchers::slurm {
namespace {

constexpr Seconds time_between_ticks{0.25};
constexpr Seconds least_time_between_queries{1};
constexpr Seconds most_time_between_queries{30};
constexpr Seconds brief_timeout{3};
// How long a submission that got no answer may take to show in a queue that does answer.
constexpr Seconds time_to_turn_up{10};
constexpr int most_lost_submissions = 3;

Time now() { return std::chrono::steady_clock::now(); }

// Rows by name and task. Slurm reuses ids, so they alone do not tell a job.
class Rows {
 public:
  explicit Rows(const std::vector<Row>& rows) {
    for (const Row& row : rows) by_name_[row.name].insert_or_assign(row.task, row);
  }

  const Row* find(const std::string& name, int task) const {
    const auto array = by_name_.find(name);
    if (array == by_name_.end()) return nullptr;
    const auto row = array->second.find(task);
    return row == array->second.end() ? nullptr : &row->second;
  }
  bool has_array(const std::string& name) const { return by_name_.contains(name); }

 private:
  std::map<std::string, std::map<int, Row>> by_name_;
};

// The ids of the jobs that are to be stopped in each way. A plain scancel leaves workers only the
// site's KillWait, so a running job's batch script is asked to stop them, and then to cancel
// itself.
struct Stops {
  Words plainly;
  Words gently;
  Words at_once;
  std::set<std::string> seen;

  void add(const Tracked& tracked, const Row& row) {
    if (row.state == "COMPLETING" || !seen.insert(row.id).second) return;
    const bool is_asked = row.is_running() && now() < tracked.kill_time;
    (!is_asked ? plainly : tracked.stops_at_once ? at_once : gently).push_back(row.id);
  }
};

class SlurmLauncher : public Launcher {
 public:
  explicit SlurmLauncher(LauncherContext context) : context_(std::move(context)) {}

  bool prefers_snapshot() const override { return true; }

  int cores_a_gpu(const config::Value& settings) const override {
    for (const char* own : {"sbatch.cpus-per-gpu", "sbatch.cpus-per-task"}) {
      if (settings.find(own) != nullptr) return 0;
    }
    std::vector<std::string> sinfo{"sinfo", "--noheader", "--exact", "--format=%c|%G"};
    if (const config::Value* partition = settings.find("partition");
        partition && partition->is_string())
      sinfo.push_back("--partition=" + partition->text());
    static std::map<std::string, int> answers;
    const auto [answer, is_new] = answers.try_emplace(sinfo.back());
    try {
      if (is_new) answer->second = parse_cores_a_gpu(call(sinfo));
    } catch (const Error&) {
      return 0;  // the site's default holds
    }
    return answer->second;
  }

  void prepare(job::JobSpec& spec, const config::Value& options) override {
    const Options parsed = Options::parse(options);
    if (!parsed.gpu_type.empty() && spec.resources.gpus_per_node() == 0) {
      context_.notice("launcher.gpu_type has no effect, since launcher.gpus_per_proc is 0");
    }
    // Slurm has no way to spell these in the name of an array's logs.
    if (context_.sweep.path.string().find_first_of("\\\n\r") != std::string::npos ||
        contains(std::filesystem::current_path().string(), "\n")) {
      throw UsageError(
          "Slurm cannot take a path with a backslash or a line break. Submit from another folder, "
          "or set xrun.root.");
    }
    if (parsed.pack > 1) check_packable(spec);
    spec.scheduler_limits_time = true;
    // Later commands must ask the same cluster, whatever their variables are.
    const std::string clusters =
        environment_variable("SBATCH_CLUSTERS", environment_variable("SLURM_CLUSTERS"));
    if (clusters.empty() || !parsed.sbatch_value("clusters").empty()) return;
    config::Value pinned = options;
    pinned.set("sbatch.clusters", config::escape_interpolations(clusters));
    spec.launcher_options = config::to_yaml(pinned);
  }

  std::string describe(const std::vector<Job>& jobs) const override {
    return submitter_.describe(jobs);
  }

  void submit(const std::vector<Job>& jobs) override {
    for (const Job& job : jobs) adopt(job, "");
    submitter_.submit_waiting();
  }

  void adopt(const Job& job, const std::string& handle) override {
    Tracked tracked{job, Options::of(*job), Handle::parse(handle)};
    if (!tracked.is_accepted() && !std::filesystem::exists(files_of(tracked).script())) {
      tracked.handle.reset();
    }
    jobs_.insert_or_assign(job->index, std::move(tracked));
    if (!timer_) timer_ = context_.loop.every(time_between_ticks, [this] { tick(); });
  }

  // `xrun ls` calls this for each unfinished sweep, so it skips a Slurm that has just timed out.
  void poll() override {
    static std::optional<Time> silent_at;
    collect_endings();
    if (silent_at && now() - *silent_at < most_time_between_queries) return;
    if (!query_queue(brief_timeout)) silent_at = now();
  }

  // Only cancel() makes a query lead to scancel, and only submit() and the loop run sbatch.
  void inspect(const std::vector<UnfinishedJob>& jobs) override {
    for (const auto& [job, handle] : jobs) adopt(job, handle);
    poll();
  }

  void cancel(const std::vector<int>& indices, bool at_once) override {
    constexpr Seconds time_to_exit{10};
    for (const int index : indices) {
      const auto found = jobs_.find(index);
      if (found == jobs_.end()) continue;
      Tracked& tracked = found->second;
      tracked.stops_at_once = tracked.stops_at_once || at_once;
      if (at_once || !tracked.kill_time) {
        const Seconds grace = at_once ? Seconds(0) : tracked.job->resources.grace;
        tracked.kill_time = now() + grace + time_to_exit;
      }
      if (tracked.handle && tracked.is_packed()) tell_pack(tracked);
      if (!tracked.handle) end(index, std::nullopt);
    }
    query_queue(usual_timeout);
  }

  bool can_await_parent(const job::JobSpec& spec) override {
    return submitter_.can_await_parent(spec);
  }

  bool needs_driver() const override {
    return std::ranges::any_of(jobs_, [](const auto& entry) {
      return !entry.second.is_accepted() || entry.second.kill_time;
    });
  }

  // Whoever holds the sweep drives it, so the job only waits while a command on a login node does.
  bool start_driver(const job::JobSpec& spec, const Words& command) override {
    const Options options = Options::of(spec);
    if (!options.driver_job) return false;
    const DriverScript script = driver_script(context_.sweep, spec, command);
    const Query query{
        options.sbatch_value("clusters"), {script.name}, {std::to_string(::getuid())}};
    if (!std::ranges::all_of(squeue(query, usual_timeout), &Row::has_ended)) return true;
    const Path file = TaskFiles{context_.sweep}.folder() / "driver.sh";
    create_directories(file.parent_path());
    write_atomically(file, script.text);
    const Submission answer = sbatch(script.options, file);
    if (answer.result != Submission::Result::accepted) throw Error(answer.message);
    context_.notice("the sweep's driver is Slurm job " + answer.id);
    return true;
  }

 private:
  void tell_pack(Tracked& tracked) const {
    try {
      files_of(tracked).pack().cancel(tracked.job->index, tracked.stops_at_once);
      tracked.is_pack_told = true;
    } catch (const Error& error) {
      context_.notice(error.what());  // the whole pack can still be cancelled
    }
  }

  // A job in a pack has an ending of its own, unless the whole pack has ended before it.
  job::Outcome outcome_for(const Tracked& tracked, const Row* row) const {
    const TaskFiles files = files_of(tracked);
    if (!tracked.is_packed()) return outcome_of(row, files);
    if (const auto own = read_outcome(files.pack().ending(tracked.job->index))) return *own;
    const job::Outcome of_pack = outcome_of(row, files);
    return of_pack.failure ? of_pack
                           : job::interrupted(job::Status::lost, "its pack ended without it");
  }

  TaskFiles files_of(const Tracked& tracked) const {
    const Handle handle = tracked.handle.value_or(Handle());
    return {context_.sweep, handle.array, handle.task};
  }

  // Files show most endings at once, so the controller is asked less and less often.
  void tick() {
    collect_endings();
    const bool is_stopping = std::ranges::any_of(
        jobs_, [](const auto& entry) { return entry.second.kill_time.has_value(); });
    const Seconds pause = std::clamp(is_stopping ? Seconds(0) : (now() - began_) / 5,
                                     least_time_between_queries, most_time_between_queries);
    if (now() - last_query_ >= pause && query_queue(usual_timeout)) submitter_.submit_waiting();
  }

  void collect_endings() {
    std::set<std::string> stems;
    std::error_code missing;
    for (const auto& entry :
         std::filesystem::directory_iterator(TaskFiles{context_.sweep}.endings(), missing)) {
      stems.insert(entry.path().filename());
    }
    std::vector<int> ended;
    for (const auto& [index, tracked] : jobs_) {
      if (!tracked.handle) continue;
      const TaskFiles files = files_of(tracked);
      if (stems.contains(files.stem()) || stems.contains(files.pack().ending(index).filename()))
        ended.push_back(index);
    }
    for (const int index : ended) end(index, outcome_for(jobs_.at(index), nullptr));
  }

  // Says whether Slurm answered.
  bool query_queue(Seconds timeout) {
    std::map<std::string, std::map<int, Handle>> by_clusters;
    for (const auto& [index, tracked] : jobs_) {
      if (!tracked.handle) continue;
      by_clusters[tracked.options.sbatch_value("clusters")].emplace(index, *tracked.handle);
    }
    bool has_answered = true;
    try {
      for (const auto& [clusters, handles] : by_clusters) query_jobs(clusters, handles, timeout);
    } catch (const Error& error) {
      context_.notice(fmt::format("cannot reach Slurm, so statuses may be old: {}", error.what()));
      has_answered = false;
    }
    last_query_ = now();
    return has_answered;
  }

  Query query_for(const std::string& clusters, const std::map<int, Handle>& handles) const {
    Query query{clusters};
    for (const auto& [index, handle] : handles) {
      query.names.insert(jobs_.at(index).name());
      query.users.insert(handle.user);
      if (!handle.id.empty()) query.array_ids.insert(array_id(handle.id));
    }
    return query;
  }

  // A user or a site's plugin may rename a job. It is then known by its script.
  Rows rows_of(const std::string& clusters, const std::map<int, Handle>& handles,
               Seconds timeout) const {
    Query query = query_for(clusters, handles);
    Rows by_name(squeue(query, timeout));
    std::map<std::string, std::string> names;  // by script
    bool has_all = true;
    for (const auto& [index, handle] : handles) {
      const Tracked& tracked = jobs_.at(index);
      has_all = has_all && by_name.find(tracked.name(), handle.task) != nullptr;
      names.try_emplace(files_of(tracked).script().filename(), tracked.name());
    }
    if (has_all) return by_name;
    query.names.clear();
    std::vector<Row> rows = squeue(query, timeout);
    for (Row& row : rows) {
      if (const auto name = names.find(row.script); name != names.end()) row.name = name->second;
    }
    return Rows(rows);
  }

  void query_jobs(const std::string& clusters, const std::map<int, Handle>& handles,
                  Seconds timeout) {
    const Rows rows = rows_of(clusters, handles, timeout);
    std::map<int, Handle> absent;
    Stops stops;
    std::set<std::string> still_wanted;  // the tasks with a job that is not being cancelled
    for (const auto& [index, handle] : handles) {
      if (!jobs_.at(index).kill_time) still_wanted.insert(files_of(jobs_.at(index)).stem());
    }
    for (auto [index, handle] : handles) {
      Tracked& tracked = jobs_.at(index);
      const Row* row = rows.find(tracked.name(), handle.task);
      if (row == nullptr) {
        absent.emplace(index, handle);
      } else if (row->has_ended() && row->reason == "DependencyNeverSatisfied" &&
                 tracked.job->parent) {
        end(index, job::cancelled_for(*tracked.job->parent, {.status = job::Status::queued}));
      } else if (row->has_ended()) {
        end(index, outcome_for(tracked, row));
      } else {
        handle.id = row->id;
        tracked.handle = handle;
        report_alive(index, handle, *row);
        if (!tracked.kill_time) continue;
        if (!still_wanted.contains(files_of(tracked).stem())) {
          stops.add(tracked, *row);
        } else if (row->is_pending() && tracked.is_pack_told) {
          end(index, std::nullopt);
        }
      }
    }
    // Waiting jobs are cancelled first, or they would start in the room that the others leave.
    scancel(clusters, {}, stops.plainly);
    scancel(clusters, {"--state=RUNNING", "--batch", "--signal=USR2"}, stops.gently);
    scancel(clusters, {"--state=RUNNING", "--batch", "--signal=QUIT"}, stops.at_once);
    if (!absent.empty()) account_for(clusters, absent, rows, timeout);
  }

  void report_alive(int index, const Handle& handle, const Row& row) const {
    JobUpdate update{index, JobUpdate::Phase::running, handle.text()};
    if (row.is_pending()) {
      update.phase = JobUpdate::Phase::waiting;
      update.detail = fmt::format("Slurm job {} is {}{}", row.id, row.state,
                                  row.reason.empty() ? "" : " (" + row.reason + ")");
    }
    context_.report(update);
  }

  void account_for(const std::string& clusters, std::map<int, Handle> absent, const Rows& queue,
                   Seconds timeout) {
    // Jobs of another cluster that shares these files, and on some sites those of another user,
    // are absent though they are alive.
    if (cluster_.empty()) cluster_ = read_site(timeout).cluster;
    std::erase_if(absent, [&](const auto& entry) {
      const Handle& handle = entry.second;
      return (!handle.cluster.empty() && handle.cluster != cluster_) ||
             (::getuid() != 0 && handle.user != std::to_string(::getuid()));
    });
    const auto answer = sacct(query_for(clusters, absent), timeout);
    if (!answer && timeout < usual_timeout) {
      return context_.notice(
          fmt::format("cannot reach Slurm's accounting in time; 'xrun wait {}' waits longer",
                      context_.sweep.name()));
    }
    const Rows accounts(answer.value_or(std::vector<Row>()));
    for (const auto& [index, handle] : absent) {
      Tracked& tracked = jobs_.at(index);
      const bool was_taken = !handle.id.empty() || queue.has_array(tracked.name()) ||
                             std::filesystem::exists(TaskFiles{context_.sweep, handle.array}.log());
      if (!was_taken) {
        miss_submission(tracked);
        continue;
      }
      const Row* row = accounts.find(tracked.name(), handle.task);
      end(index, outcome_for(tracked, row != nullptr && row->has_ended() ? row : nullptr));
    }
  }

  void miss_submission(Tracked& tracked) {
    if (!tracked.missed_since) tracked.missed_since = now();
    if (now() - *tracked.missed_since < time_to_turn_up) return;
    std::filesystem::remove(files_of(tracked).script());
    tracked.handle.reset();
    tracked.missed_since.reset();
    if (tracked.kill_time || ++tracked.lost_submissions == most_lost_submissions) {
      const std::string reason = fmt::format(
          "sbatch gave no answer {} times, and Slurm does not have the job", most_lost_submissions);
      end(tracked.job->index, job::failed(reason));
    }
  }

  void end(int index, std::optional<job::Outcome> outcome) {
    jobs_.erase(index);
    context_.report_end(index, std::move(outcome));
  }

  LauncherContext context_;
  TrackedJobs jobs_;
  Submitter submitter_{context_, jobs_};
  std::string cluster_;
  Time began_ = now();
  Time last_query_ = began_;
  EventLoop::Watch timer_;
};

}  // namespace
}  // namespace xrun::launchers::slurm

namespace xrun::launchers {

LauncherKind slurm_launcher() {
  const Words keys{"partition", "account",      "qos",   "constraint", "gpu_type", "setup",
                   "sbatch",    "max_requeues", "image", "srun",       "pack",     "driver_job"};
  const HelperCommand batch{"slurm-job", {"--sweep"}, slurm::run_batch};
  const HelperCommand task{"slurm-node", {"--spec"}, slurm::run_step_task};
  const HelperCommand pack{"slurm-pack", {"--sweep"}, slurm::run_pack_task};
  return {"slurm", keys, make_launcher<slurm::SlurmLauncher>, {batch, task, pack}, slurm::probe};
}

}  // namespace xrun::launchers
