#include "node/worker.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/host.hpp"
#include "base/reaper.hpp"
#include "job/secrets.hpp"
#include "node/attempt_code.hpp"
#include "node/program.hpp"
#include "node/settling.hpp"
#include "xrun/config/yaml.hpp"
#include "xrun/error.hpp"
#include "xrun/job/layout.hpp"

namespace xrun::node {
namespace {

// A rank 0 that was killed while it wrote job.json leaves only that file's partial copy.
bool holds_nothing(const job::JobDir& dir) {
  return std::ranges::all_of(std::filesystem::directory_iterator(dir.path), [](const auto& entry) {
    return entry.path().filename().string().starts_with(".job.json.");
  });
}

// A power cut leaves a new file empty, or full of zeros.
bool is_blank(const Path& file) {
  const auto start = read_file(file, 0, 1);
  return start && (start->empty() || start->front() == '\0');
}

// Makes the job's directory with its first files, or checks that the one there is this run's.
void claim_directory(const job::JobSpec& spec) {
  const job::JobDir dir{spec.dir};
  std::error_code told_below;
  std::filesystem::create_directories(dir.path.parent_path(), told_below);  // on a new volume
  const bool is_new = ::mkdir(dir.path.c_str(), 0777) == 0;
  if (!is_new) {
    if (errno != EEXIST) throw_system_error("make the job's directory " + spec.dir);
    if (!sees_directory(spec) && !holds_nothing(dir) && !is_blank(dir.manifest())) {
      throw Error(
          fmt::format("{} holds files that are not run {}'s; move them away", spec.dir, spec.id));
    }
  }
  const config::Value overrides(config::Value::List(spec.overrides.begin(), spec.overrides.end()));
  for (const auto& [file, content] :
       {std::pair(dir.manifest(), job::serialize(spec)), std::pair(dir.config(), spec.config),
        std::pair(dir.overrides(), config::to_yaml(overrides))}) {
    if (is_new || !std::filesystem::exists(file) || is_blank(file)) write_atomically(file, content);
  }
  std::filesystem::create_directory(dir.logs());
}

bool is_python(pid_t pid) {
  std::error_code gone;
  const auto program = std::filesystem::read_symlink(fmt::format("/proc/{}/exe", pid), gone);
  return program.filename().string().starts_with("python");
}

// Gets the stacks of a hung program into its log if it can, and returns whether that ends the
// program. Python prints its own stacks and dies. Other programs need gdb.
bool dump_stacks(pid_t program) {
  // Parents come first, so this finds the script and not one of its data loaders.
  for (const pid_t pid : descendants()) {
    if (!is_python(pid)) continue;
    const rlimit no_core_file{0, 0};
    ::prlimit(pid, RLIMIT_CORE, &no_core_file, nullptr);
    ::kill(pid, SIGABRT);  // PYTHONFAULTHANDLER is set
    ::kill(pid, SIGCONT);
    return pid == program;
  }
  if (find_program("gdb")) {
    const CommandResult gdb =
        run_command({.argv = {"gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-p",
                              std::to_string(program), "-ex", "thread apply all backtrace 20"}},
                    Seconds(10));
    std::fputs(gdb.output.c_str(), stderr);
  }
  return false;
}

// Opens the reading end of the pipe that the supervisor and its workers hold. When the last of them
// is gone, however that comes about, the kernel kills the process group that owns this descriptor.
Fd open_tripwire() {
  const std::string pipe = fmt::format("/proc/self/fd/{}", worker_tripwire_fd);
  Fd end(::open(pipe.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  ::fcntl(end.get(), F_SETSIG, SIGKILL);
  ::fcntl(end.get(), F_SETFL, O_ASYNC | O_NONBLOCK);
  return end;
}

class Worker {
 public:
  Worker(const job::JobSpec& spec, const Path& spec_file, const Path& scratch)
      : spec_(spec), placement_{.spec_file = spec_file, .files = {scratch}} {
    supervisor_.handle_with({[this](const message::Message& message) { handle(message); },
                             [this](const std::string& /*how*/) { become_orphan(); }});
  }

  void run() {
    loop_.run_until([this] { return done_ && !supervisor_.has_backlog(); });
    if (output_discarder_) remove_scratch();
  }

 private:
  using How = message::Stop::How;

  void handle(const message::Message& message) {
    std::visit(message::Cases{[this](const message::Prepare& order) { prepare(order); },
                              [this](const message::Start& order) { start(order); },
                              [this](const message::Settled& news) {
                                write_pins(placement_.files.settled(), news.config.pins);
                              },
                              [this](const message::Stop& order) { stop(order.how); },
                              [](const auto& /*other*/) {}},
               message);
  }

  void prepare(const message::Prepare& order) {
    placement_.files.rank = order.rank;
    placement_.world_size = order.world_size;
    message::Prepared answer;
    try {
      std::filesystem::remove_all(placement_.files.dir());
      std::filesystem::create_directory(placement_.files.dir());
      const AppendFile heartbeat(placement_.files.heartbeat());
      if (order.rank == 0) claim_directory(spec_);
    } catch (const std::exception& error) {
      answer.error = error.what();
    }
    supervisor_.send(answer);
  }

  void start(const message::Start& order) {
    if (done_ || ended_) return;
    placement_.start = order;
    try {
      enter_directory();
      ProcessOptions program = prepare_program(spec_, placement_, secret_config_);
      code_.emplace(spec_, placement_).redirect(program);
      if (spec_.program_resolves_config) prepare_settling();
      const Fd tripwire = open_tripwire();
      program.hidden_descriptor = tripwire.get();
      program_ = reaper_.spawn(program, [this](ExitStatus status) { end(status, ""); });
      ::fcntl(tripwire.get(), F_SETOWN, -program_);
      supervisor_.send(message::Running{program_});
    } catch (const std::exception& error) {
      end({.code = 127}, error.what());  // as a shell reports a command that it cannot start
    }
  }

  void enter_directory() {
    const job::JobDir dir{spec_.dir};
    const bool is_here = spec_.resources.nodes == 1 || sees_directory(spec_);
    placement_.output_dir = is_here ? dir.path : placement_.files.stand_in_output();
    if (!is_here) std::filesystem::create_directories(placement_.output_dir);
    lease_ = Fd(::open(dir.lease().c_str(), O_RDONLY | O_CLOEXEC));
    if (lease_) try_lock(lease_, Lock::shared);
    if (placement_.files.rank == 0) AppendFile(dir.metrics()).append("");  // ends a torn line
  }

  static void write_pins(const Path& file, const std::string& pins) {
    write_atomically(file, (pins.empty() ? "{}" : pins) + '\0');
  }

  void prepare_settling() {
    if (placement_.start.pins)
      return write_pins(placement_.files.settled(), *placement_.start.pins);
    if (!spec_.pins.empty()) write_pins(placement_.files.pins(), spec_.pins);
    if (placement_.files.rank > 0) return;
    settling_.emplace(loop_, placement_.files,
                      [this](const std::string& report) { settle(report); });
  }

  void settle(const std::string& report) {
    try {
      const job::SettledConfig settled = settle_config(spec_, report);
      if (!settled.config.empty())
        write_atomically(job::JobDir{spec_.dir}.config(), settled.config);
      supervisor_.send(message::Settled{settled});
    } catch (const Error& error) {
      std::fprintf(stderr, "xrun: cannot record the script's config: %s\n", error.what());
      supervisor_.send(message::Settled{});
    }
  }

  // A Python program's exit status does not tell all.
  void take_notes(message::RankEnded& news) {
    using Kind = BridgeNotes::Kind;
    const BridgeNotes notes(placement_.files);
    job::RankRecord& rank = news.record;
    if (notes.has(Kind::exception) && rank.exit_code > 0)
      news.exception = notes.all(Kind::exception).back();
    if (notes.has(Kind::terminated) && rank.exit_code == 0) {
      rank.exit_code.reset();
      rank.signal = SIGTERM;
    }
    const bool needs_bridge = !spec_.inputs.empty() && spec_.inputs.front().is_for_bridge;
    if (needs_bridge && rank.exit_code == 0 && !notes.has(Kind::hydra)) {
      news.error =
          "its Hydra script did not get the job's config. Have the wrapper add to PYTHONPATH "
          "rather "
          "than replace it, or name the script itself after '--'";
    }
    if (notes.has(Kind::reshape)) {
      write_atomically(job::JobDir{spec_.dir}.wanted_shape(), notes.all(Kind::reshape).back());
      news.wants_other_shape = true;
    }
    if (code_) code_->record_changes(notes);
  }

  void end(ExitStatus status, const std::string& error) {
    program_ = 0;
    ended_ = true;
    if (settling_) {
      settling_->read();
      supervisor_.send(message::Settled{});  // so that no other rank waits for ever
    }
    message::RankEnded news{{placement_.files.rank, host_name(), status.code, status.signal,
                             read_file(placement_.files.report(), 0, longest_report).value_or("")},
                            error};
    try {
      take_notes(news);
    } catch (const std::exception& failure) {
      std::fprintf(stderr, "xrun: cannot record what ran: %s\n", failure.what());
    }
    if (!status.succeeded()) {
      const config::Mask mask = job::mask_for(spec_);
      news.error = mask.apply(news.error);
      news.exception = mask.apply(news.exception);
      news.record.report = mask.without_values(news.record.report);
    }
    supervisor_.send(news);
    reaper_.end_all(spec_.resources.grace, [this] { done_ = true; }, signalled_group_);
  }

  void stop(How how) {
    if (how == How::at_once) reaper_.kill_all_after(Seconds(0));
    if (ended_ || std::exchange(stopping_, true)) return;
    if (program_ == 0) {
      done_ = true;
      return;
    }
    if (how != How::with_stacks || !dump_stacks(program_)) {
      signalled_group_ = program_;
      ::kill(-program_, SIGTERM);
      ::kill(-program_, SIGCONT);
    }
    reaper_.kill_all_after(spec_.resources.grace);
  }

  // The job must learn of a rank that will never start.
  void terminate() {
    if (program_ == 0 && !ended_ && !stopping_) return end({.signal = SIGTERM}, "");
    stop(How::gently);
  }

  // Nobody reads the output now, and a full pipe would keep the program from saving its work.
  void become_orphan() {
    output_discarder_ = loop_.on_readable(worker_output_fd, [] {
      std::array<char, 65536> ignored;
      std::ignore = ::read(worker_output_fd, ignored.data(), ignored.size());
    });
    stop(How::gently);
  }

  // The last worker that outlives its supervisor removes the whole scratch folder.
  void remove_scratch() const {
    const RankFiles& files = placement_.files;
    std::error_code ignored;
    std::filesystem::remove_all(files.dir(), ignored);
    for (const auto& entry : std::filesystem::directory_iterator(files.scratch, ignored)) {
      if (entry.path() != files.stand_in_output()) return;
    }
    std::filesystem::remove_all(files.scratch, ignored);
  }

  const job::JobSpec& spec_;
  Placement placement_;
  EventLoop loop_;
  Reaper reaper_{loop_};
  Channel supervisor_{loop_, Fd(worker_control_fd)};
  EventLoop::Watch terminated_ = loop_.on_signal(SIGTERM, [this] { terminate(); });
  EventLoop::Watch output_discarder_;
  Fd lease_;  // this worker's share of the lock of the job's Lease
  Fd secret_config_;
  std::optional<SettlingPipe> settling_;
  std::optional<AttemptCode> code_;
  pid_t program_ = 0;  // 0 unless it runs
  pid_t signalled_group_ = 0;
  bool stopping_ = false;
  bool ended_ = false;
  bool done_ = false;
};

}  // namespace

bool sees_directory(const job::JobSpec& spec) {
  const job::JobDir dir{spec.dir};
  // Opening the parent makes an NFS client forget that the directory was missing.
  const Fd parent(::open(dir.path.parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  try {
    return job::read_spec(dir.manifest()).id == spec.id;
  } catch (const Error&) {
    return false;
  }
}

int run_worker(const job::JobSpec& spec, const Path& spec_file, const Path& scratch) {
  // Some schedulers signal every process. The supervisor gets these too, and decides.
  for (const int signal : {SIGINT, SIGHUP, SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ}) {
    std::signal(signal, SIG_IGN);
  }
  Worker(spec, spec_file, scratch).run();
  return 0;
}

}  // namespace xrun::node
