#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <set>
#include <tuple>
#include <utility>

#include "base/reaper.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"
#include "job/parent.hpp"
#include "launchers/slurm/container.hpp"
#include "launchers/slurm/script.hpp"
#include "launchers/slurm/task.hpp"
#include "node/program.hpp"
#include "node/supervisor.hpp"

namespace xrun::launchers::slurm {
namespace {

constexpr Seconds time_to_reach_all_nodes{600};

int slurm_number(const char* variable) {
  return static_cast<int>(parse_index(environment_variable(variable)).value_or(0));
}

Words srun(const Words& words) {
  Words argv{"srun",
             "--ntasks=" + environment_variable("SLURM_JOB_NUM_NODES"),
             "--ntasks-per-node=1",
             "--export=ALL",
             "--cpu-bind=none",
             "--kill-on-bad-exit=0"};  // supervisors stop each other, with grace
  // Slurm 22.05 and 23.02 do not pass this one on from sbatch.
  if (const std::string cpus = environment_variable("SLURM_CPUS_PER_TASK"); !cpus.empty()) {
    argv.push_back("--cpus-per-task=" + cpus);
  }
  argv.insert(argv.end(), words.begin(), words.end());
  return argv;
}

std::string call_in_job(const Words& argv) {
  return call(argv, time_to_reach_all_nodes, current_environment());
}

bool all_nodes_see(const Path& program, const Path& spec_file) {
  const char* script = R"([ -x "$0" ] && [ -r "$1" ] || echo unseen)";
  return !contains(call_in_job(srun({"sh", "-c", script, program, spec_file})), "unseen");
}

// Returns the private folder that holds the copies, which has the same path on each node.
Path broadcast(const job::JobSpec& spec, const Path& spec_file) {
  namespace fs = std::filesystem;
  const Path folder = fs::temp_directory_path() / ("xrun-" + random_hex(12));
  // An installed xrun finds its libraries beside its own folder.
  const Path libraries = fs::weakly_canonical(own_executable().parent_path().parent_path() / "lib");
  const char* script = R"(umask 077 && mkdir -p "$0/bin" && ln -sfn "$1" "$0/lib")";
  call_in_job(srun({"sh", "-c", script, folder, libraries}));
  const auto send = [&](const Path& file, const Path& name) {
    call_in_job({"sbcast", "--force", file, folder / name});
  };
  send(spec_file, "spec.json");
  send(spec.meeting.token_file, "token");
  send(own_executable(), "bin/xrun");
  // A node may not see the installation either. xrun also looks for its libraries beside itself.
  std::error_code not_installed;
  for (const auto& entry : fs::recursive_directory_iterator(libraries / "xrun", not_installed)) {
    const Path name = entry.path().filename();
    if (contains(name.string(), ".so")) send(entry.path(), "bin" / name);
  }
  const auto trainer = spec.uses_trainer() ? node::find_trainer() : std::nullopt;
  if (trainer) send(*trainer, Path("bin") / job::trainer_program);
  return folder;
}

// Slurm's name for a node need not be one that resolves.
std::string first_address() {
  const std::string hosts =
      call_in_job({"scontrol", "show", "hostnames", environment_variable("SLURM_JOB_NODELIST")});
  std::string name = hosts.substr(0, hosts.find('\n'));
  try {
    const std::string address = parse_node_address(call_in_job({"scontrol", "show", "node", name}));
    return address.empty() ? name : address;
  } catch (const Error&) {
    return name;  // a site may keep its nodes private
  }
}

// Returns srun's last options, and the command that the task runs under.
Words around_task(const job::JobSpec& spec, const Path& program) {
  const Options options = Options::of(spec);
  Words words = options.srun;
  if (options.image.empty()) return words;
  const bool has_gpus =
      spec.resources.gpus_per_node() > 0 || !environment_variable("SLURM_JOB_GPUS").empty();
  std::error_code absent;
  Container container{options.image, folders_of_xrun(), spec.recipe.cwd, has_gpus,
                      std::filesystem::exists("/dev/kfd", absent) &&
                          !std::filesystem::exists("/dev/nvidiactl", absent)};
  container.mounts.insert(
      {Path(spec.dir).parent_path().parent_path(), spec.recipe.cwd, spec.resources.workdir});
  if (program != own_executable()) container.mounts.insert(program.parent_path().parent_path());
  std::ranges::copy(container.at_this_site(options.srun), std::back_inserter(words));
  return words;
}

// Returns the srun command of the job's step. If some node cannot see the spec or xrun, this first
// sends copies of them and the token to all nodes. Closing srun's input stops the job, and a line
// that is written before that says why.
Words prepare_step(const job::JobSpec& spec, const Path& spec_file) {
  const Path program = own_executable();
  Words task{program, "slurm-node", "--spec", spec_file};
  Words step;
  if (spec.resources.nodes > 1) {
    if (!all_nodes_see(program, spec_file)) {
      const Path folder = broadcast(spec, spec_file);
      task = {folder / "bin/xrun", "slurm-node", "--spec", folder / "spec.json", "--copy"};
    }
    task.insert(task.end(), {"--endpoint", first_address()});
    // If a supervisor cannot start, srun ends the others before launcher.join_timeout would.
    const Seconds time_to_notice_a_loss = spec.resources.silence_timeout + Seconds(20);
    step = {fmt::format("--wait={:.0f}", (spec.resources.grace + time_to_notice_a_loss).count())};
    if (spec.resources.elastic()) step = {"--no-kill", "--wait=0"};
  }
  std::ranges::copy(around_task(spec, task.front()), std::back_inserter(step));
  std::ranges::copy(task, std::back_inserter(step));
  return srun(step);
}

Words prepare_pack(const job::JobSpec& first, const TaskFiles& files,
                   const std::vector<int>& jobs) {
  Words step = around_task(first, own_executable());
  step.insert(step.end(), {own_executable(), "slurm-pack", "--sweep", files.sweep.path, "--array",
                           files.array, "--job", fmt::to_string(fmt::join(jobs, ","))});
  Words argv = srun(step);
  const int asked = slurm_number("SLURM_CPUS_PER_TASK");
  if (asked == 0 || slurm_number("SLURM_CPUS_ON_NODE") <= asked) return argv;
  // An exclusive node has more cores than were asked for. A step gets all only if it names no
  // count.
  std::ranges::replace(argv, fmt::format("--cpus-per-task={}", asked), "--whole");
  std::ranges::replace(argv, "--export=ALL",
                       fmt::format("--export=ALL,SLURM_CPUS_PER_TASK={}", asked));
  argv.insert(argv.begin(), {"env", "--unset=SLURM_CPUS_PER_TASK", "--unset=SLURM_TRES_PER_TASK"});
  return argv;
}

constexpr const char* at_time_limit = "reached its time limit";
constexpr const char* by_preemption = "was preempted";
constexpr const char* by_request = "stopped by 'xrun cancel'";

// An array's last task has the whole array's SLURM_JOB_ID.
std::string own_id() {
  const std::string task = environment_variable("SLURM_ARRAY_TASK_ID");
  return task.empty() ? environment_variable("SLURM_JOB_ID")
                      : environment_variable("SLURM_ARRAY_JOB_ID") + "_" + task;
}

int exit_status_for(const job::Outcome& outcome) {
  if (outcome.status == job::Status::succeeded) return node::node_succeeded;
  const int code = outcome.exit_code().value_or(0);
  return code != 0 ? code : node::node_failed;
}

TaskFiles own_files(const Words& words) {
  return {{option_in(words, "--sweep")},
          option_in(words, "--array"),
          slurm_number("SLURM_ARRAY_TASK_ID")};
}

class Batch {
 public:
  Batch(TaskFiles files, std::vector<int> jobs)
      : files_(std::move(files)),
        jobs_(std::move(jobs)),
        spec_(job::read_spec(files_.sweep.spec(jobs_.front()))),
        is_pack_(Options::of(spec_).pack > 1),
        max_requeues_(Options::of(spec_).max_requeues),
        attempts_before_(history().attempts.size()),
        log_start_(size_of(files_.log())) {}

  int run() {
    if (const auto ending = read_outcome(files_.ending())) return exit_status_for(*ending);
    if (requeues_ > 0) note_successes();
    if (const auto outcome = requeues_ > 0 ? own_outcome(0) : std::nullopt;
        outcome && outcome->status == job::Status::succeeded)
      return finish(*outcome);
    if (requeues_used() > max_requeues_) return finish(out_of_requeues("was interrupted"));
    write_fallback(
        interrupted(job::Status::lost,
                    "it was killed, or its first node failed, and Slurm did not run it again"));
    try {
      if (const auto cancellation = cancellation_by_parent()) return finish(*cancellation);
      return conclude(run_step());
    } catch (const Error& error) {
      return finish(job::failed(error.what()));
    }
  }

 private:
  // A node may be lost between a job's success and the note of it.
  void note_successes() const {
    for (const int index : is_pack_ ? jobs_ : std::vector<int>()) {
      const auto outcome = job::read_history(files_.sweep.job(index)).outcome;
      if (outcome && outcome->status == job::Status::succeeded)
        write_outcome(files_.pack().ending(index), *outcome);
    }
  }

  // Returns how the job has ended after this many attempts. A pack succeeds when all its jobs end.
  std::optional<job::Outcome> own_outcome(std::size_t attempts_before) const {
    const auto has_ended = [this](int index) { return size_of(files_.pack().ending(index)) > 0; };
    if (is_pack_)
      return std::ranges::all_of(jobs_, has_ended) ? std::optional(job::Outcome()) : std::nullopt;
    const job::History past = history();
    return past.attempts.size() > attempts_before ? past.outcome : std::nullopt;
  }

  // A pack may need many allocations, so only those count in which none of its jobs has ended.
  int requeues_used() const {
    const auto progress = parse_index(read_file(files_.progress()).value_or(""));
    return requeues_ - (progress ? static_cast<int>(*progress) + 1 : 0);
  }

  // Slurm knows only of a parent that was unfinished at submission, and only its exit status.
  std::optional<job::Outcome> cancellation_by_parent() const {
    if (!job::needs_parent(spec_, attempts_before_)) return std::nullopt;
    job::ParentWatch parents(files_.sweep.path.parent_path());
    const job::Outcome parent = parents.state_of(*spec_.parent).outcome;
    if (parent.status == job::Status::succeeded) return std::nullopt;
    // The driver of its search may not have scored it yet.
    const auto own =
        job::read_history(parents.sweep_of(*spec_.parent).job(spec_.parent->index)).outcome;
    if (!job::has_ended(parent.status) && own && own->status == job::Status::succeeded)
      return std::nullopt;
    return job::cancelled_for(*spec_.parent, parent);
  }

  ExitStatus run_step() {
    const std::vector<std::string> argv = is_pack_
                                              ? prepare_pack(spec_, files_, jobs_)
                                              : prepare_step(spec_, files_.sweep.spec(spec_.index));
    Pipe input = make_pipe();
    std::optional<ExitStatus> status;
    srun_ = reaper_.spawn({.argv = argv, .descriptors = {input.read.get(), 1, 2}},
                          [&](ExitStatus ended) { status = ended; });
    lifeline_ = std::move(input.write);
    loop_.run_until([&] { return status.has_value(); });
    return status.value_or(ExitStatus());
  }

  void stop(const std::string& reason) {
    if (!stop_reason_.empty()) return;
    stop_reason_ = reason;
    const std::string line = reason + '\n';
    std::ignore = ::write(lifeline_.get(), line.data(), line.size());
    lifeline_ = Fd();
  }

  void on_warning() {
    constexpr Seconds earliest_warning{65};
    const Row self = query_self();
    if (self.is_preempted) return stop(by_preemption);
    const Seconds spare =
        self.time_left.value_or(Seconds::max()) - notice_before_limit(spec_.resources);
    if (spare > earliest_warning) return stop("stopped by SIGUSR1");
    // Slurm's warning comes up to a minute early, and the job may use that time.
    warning_ = loop_.after(std::max(spare, Seconds(0)), [this] { stop(at_time_limit); });
  }

  void on_cancel(bool at_once) {
    is_cancelled_ = true;
    stop(by_request);
    if (at_once) ::kill(srun_, SIGTERM);  // which makes it kill the step
  }

  // SIGTERM does not tell why Slurm sent it, so this asks at once: SIGKILL may follow soon.
  void on_terminate() {
    if (is_ending_ || is_cancelled_) return;
    const Row self = query_self();
    stop(cause_in(self).value_or("stopped by Slurm"));
    if (!self.is_running()) note_ending(self);
  }

  static std::optional<std::string> cause_in(const Row& self) {
    if (self.reason == "TimeLimit") return at_time_limit;
    if (self.is_preempted) return by_preemption;
    return std::nullopt;
  }

  bool is_requeued(const Row& self) const { return self.requeues > requeues_ || self.is_pending(); }

  // Slurm is ending this run of the script. xrun asks for a requeue only at the time limit.
  void note_ending(const Row& self) {
    is_ending_ = true;
    if (is_requeued(self)) return write_fallback(dequeued());
    if (self.reason == "TimeLimit") {
      if (const auto failure = requeue(at_time_limit)) write_fallback(*failure);
    } else if (self.is_preempted) {
      write_fallback(interrupted(job::Status::failed, by_preemption));
    } else {
      write_fallback(interrupted(job::Status::cancelled, "Slurm job " + id_ + " was cancelled"));
    }
  }

  int conclude(ExitStatus step) {
    const auto own = own_outcome(attempts_before_);
    if (own && !own->interrupted) return finish(*own);
    if (is_cancelled_) {
      scancel("", {}, {id_});
      return finish(interrupted(job::Status::cancelled, by_request));
    }
    if (is_ending_) return node::node_interrupted;
    const Row self = query_self();
    if (!self.is_running()) {
      note_ending(self);
      return node::node_interrupted;
    }
    if (!own && stop_reason_.empty() && step.code != node::node_interrupted && !self.is_preempted) {
      return finish(failed_by_log(files_, log_start_));
    }
    // A job that exits while it is being preempted is not requeued unless it asks.
    std::string cause = cause_in(self).value_or(stop_reason_);
    if (cause.empty()) cause = own && own->failure ? own->failure->reason : "was interrupted";
    const auto failure = requeue(cause);
    return failure ? finish(*failure) : node::node_interrupted;
  }

  // Returns how the job ends if it cannot be requeued.
  std::optional<job::Outcome> requeue(const std::string& cause) {
    if (max_requeues_ == 0 || requeues_used() >= max_requeues_) return out_of_requeues(cause);
    tell(fmt::format("{}; requeue {} of {}", cause, requeues_used() + 1, max_requeues_));
    write_fallback(dequeued());
    try {
      call({"scontrol", "requeue", id_});
      return std::nullopt;
    } catch (const Error& error) {
      // The requeue's own SIGTERM can reach scontrol, and Slurm refuses a second request.
      if (is_requeued(query_self())) return std::nullopt;
      return interrupted(job::Status::failed,
                         fmt::format("{}, and cannot be requeued: {}", cause, error.what()));
    }
  }

  job::Outcome out_of_requeues(const std::string& cause) const {
    return interrupted(job::Status::failed,
                       fmt::format("{}, and has no requeue left (launcher.max_requeues is {})",
                                   cause, max_requeues_));
  }

  static job::Outcome dequeued() {
    return interrupted(job::Status::cancelled, "it left Slurm's queue while waiting to run again");
  }

  // If the controller does not answer, it has not ended the job either.
  Row query_self() const {
    try {
      const std::vector<Row> rows = squeue(id_);
      const auto self = std::ranges::find(rows, id_, &Row::id);
      if (self != rows.end()) return *self;
    } catch (const Error& error) {
      tell(error.what());
    }
    return {.state = "RUNNING"};
  }

  int finish(const job::Outcome& outcome) const {
    if (outcome.failure) tell(outcome.failure->reason);
    write_outcome(files_.ending(), outcome);
    return exit_status_for(outcome);
  }

  void write_fallback(const job::Outcome& outcome) const {
    write_outcome(files_.fallback(), outcome);
  }

  job::History history() const { return job::read_history({spec_.dir}); }

  TaskFiles files_;
  std::vector<int> jobs_;
  job::JobSpec spec_;  // in a pack, that of the first job
  bool is_pack_;
  int max_requeues_;
  std::size_t attempts_before_;
  std::uint64_t log_start_;
  std::string id_ = own_id();
  int requeues_ = slurm_number("SLURM_RESTART_COUNT");
  EventLoop loop_;
  Reaper reaper_{loop_};
  std::vector<EventLoop::Watch> signals_{loop_.on_signal(SIGUSR1, [this] { on_warning(); }),
                                         loop_.on_signal(SIGUSR2, [this] { on_cancel(false); }),
                                         loop_.on_signal(SIGQUIT, [this] { on_cancel(true); }),
                                         loop_.on_signal(SIGTERM, [this] { on_terminate(); })};
  EventLoop::Watch warning_;
  pid_t srun_ = 0;  // set before any callback runs
  Fd lifeline_;
  std::string stop_reason_;
  bool is_cancelled_ = false;
  bool is_ending_ = false;
};

}  // namespace

int run_step_task(const Words& words) {
  const auto rank = parse_index(environment_variable("SLURM_NODEID"));
  if (!rank) throw UsageError("this command is for the batch scripts of launcher=slurm");
  // Slurm holds the job's cores and GPUs, so any descriptor will do as their reservation.
  for (const int fd : {node::lifeline_fd, node::reservation_fd}) {
    if (::dup2(STDIN_FILENO, fd) < 0) throw_system_error("read the task's input");
  }
  const Path spec_file = option_in(words, "--spec");
  const int status =
      node::run_node({spec_file, option_in(words, "--endpoint"), true}, static_cast<int>(*rank));
  const Path folder = spec_file.parent_path();
  if (std::ranges::count(words, "--copy") > 0 && folder.filename().string().starts_with("xrun-")) {
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
  }
  return status;
}

int run_pack_task(const Words& words) {
  const TaskFiles files = own_files(words);
  const std::vector<int> jobs = numbers_in(words, "--job");
  const int cores =
      std::max(slurm_number("SLURM_CPUS_PER_TASK"), slurm_number("SLURM_CPUS_ON_NODE"));
  const auto memory = static_cast<std::uint64_t>(slurm_number("SLURM_MEM_PER_NODE")) << 20;
  std::set<int> started;
  const auto note_progress = [&](const JobUpdate& update) {
    if (update.phase == JobUpdate::Phase::running) {
      started.insert(update.index);
    } else if (started.contains(update.index)) {
      std::ofstream(files.progress()) << slurm_number("SLURM_RESTART_COUNT");
    }
  };
  std::signal(SIGPIPE, SIG_IGN);
  EventLoop loop;
  const int at_once = side_by_side(job::read_spec(files.sweep.spec(jobs.front())), cores, memory);
  Pack pack(loop, {files.sweep, jobs, files.pack(), at_once}, note_progress);
  EventLoop::Watch lifeline = loop.on_readable(STDIN_FILENO, [&] {
    lifeline.reset();
    pack.stop(false);
  });
  return pack.run() ? node::node_succeeded : node::node_interrupted;
}

int run_batch(const Words& words) {
  if (own_id().empty()) throw UsageError("this command is for the batch scripts of launcher=slurm");
  const TaskFiles files = own_files(words);
  if (!std::filesystem::exists(files.script())) {
    throw Error(fmt::format("{} is gone: this submission was given up", files.script().string()));
  }
  std::signal(SIGPIPE, SIG_IGN);
  return Batch(files, numbers_in(words, "--job")).run();
}

}  // namespace xrun::launchers::slurm
