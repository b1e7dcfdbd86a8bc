#include "runner/sweep/follow.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <numeric>

#include "config/error.hpp"
#include "launchers/system/process.hpp"
#include "launchers/system/shell.hpp"
#include "runner/commands/commands.hpp"
#include "runner/sweep/driver.hpp"
#include "runner/terminal/progress.hpp"
#include "runner/terminal/run_views.hpp"

namespace xrun::runner {
namespace {

using job::Seconds;
using job::Status;

// A command for this sweep, as the user would type it here.
std::string command_for(const std::string& verb, const job::SweepDir& dir) {
  std::vector<std::string> words{"xrun", verb, dir.name()};
  if (const job::Path root = dir.path.parent_path(); root != runs_root()) {
    words.insert(words.end(), {"--root", short_path(root)});
  }
  return "'" + launchers::shell_join(words) + "'";
}

// Leaves an xrun process behind that no logout ends. It gets `lock`, if there is one.
void start_in_background(const job::SweepDir& dir, std::vector<std::string> words, int lock = -1) {
  const job::Fd log = job::open_file(dir.driver_log(), O_WRONLY | O_CREAT | O_APPEND);
  words.insert(words.begin(), launchers::own_executable());
  words.insert(words.end(), {"--root", dir.path.parent_path()});
  launchers::spawn({.argv = words, .descriptors = {-1, log.get(), log.get(), lock}});
}

void tell_detached(const job::SweepDir& dir) {
  tell(fmt::format("follow it with {}, or stop it with {}", command_for("wait", dir),
                   command_for("cancel", dir)));
  write_out(stdout, dir.name() + '\n');
}

// One command's dealings with a sweep.
class Follower {
 public:
  explicit Follower(const Selection& selection)
      : dir_(selection.sweep), manifest_(job::read_manifest(dir_)), state_(dir_, manifest_.jobs) {
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    jobs_.resize(selection.index ? 1 : manifest_.jobs);
    std::iota(jobs_.begin(), jobs_.end(), selection.index.value_or(0));
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
      struct sigaction inherited{};
      ::sigaction(signal, nullptr, &inherited);
      if (signal == SIGHUP && inherited.sa_handler == SIG_IGN) continue;  // under nohup
      signals_.push_back(loop_.on_signal(signal, [this, signal] { interrupt(signal); }));
    }
  }

  void submit(job::Fd lock, const std::vector<launchers::Job>& jobs) {
    become_driver(std::move(lock));
    driver_->submit(jobs);
    driver_->serve_requests();
  }

  // Returns when the request has been served, by whoever drives.
  void ask(const std::string& action) {
    const job::Path request = send_request(dir_, {action, jobs_});
    if (!may_drive_) start_in_background(dir_, {"wait", dir_.name()});
    run_until([&] { return interrupted_ || !std::filesystem::exists(request); }, [] {});
    std::filesystem::remove(request);
  }

  // Jobs of a dead driver are on their way out. Only once they are gone can they be run again.
  void wait_for_orphans() {
    run_until([this] { return interrupted_ || !driver_ || driver_->unfinished(true).empty(); },
              [] {});
  }

  void follow(bool echo) {
    progress_.emplace(dir_, state_, jobs_, echo && !manifest_.multirun);
    const auto is_over = [this] {
      // A request may still want a driver, if the one that there was has just left.
      if (!driver_) return interrupted_ || (progress_->all_ended() && !has_requests(dir_));
      if (driver_->is_idle()) return true;
      // Local jobs that this command started end with it, whichever of them it was asked about.
      return (interrupted_ || progress_->all_ended()) && driver_->unfinished(true).empty();
    };
    run_until(is_over, [this] { progress_->update(); });
    progress_->update();
    progress_->close();
    progress_.reset();
  }

  void watch_quietly(const std::function<void()>& on_tick) {
    const auto is_over = [this] {
      return interrupted_ || std::ferror(stdout) != 0 || count_outcomes().unfinished == 0;
    };
    run_until(is_over, on_tick);
  }

  // From now on, ask() starts a driver in the background instead of becoming it.
  void leave_driving_to_background() {
    driver_.reset();
    may_drive_ = false;
  }

  // Lets go of the sweep, and leaves a driver in the background if its jobs need one.
  void hand_over() {
    const bool is_needed = driver_ && driver_->is_needed();
    driver_.reset();
    if (is_needed) start_in_background(dir_, {"wait", dir_.name()});
  }

  struct Counts {
    int unfinished = 0;
    int unsuccessful = 0;
  };

  Counts count_outcomes() {
    state_.refresh();
    Counts counts;
    for (const int index : jobs_) {
      // The driver knows best, should its files be on a full disk.
      const auto& outcome = (driver_ ? driver_->record_of(index) : state_[index]).outcome;
      if (!outcome) {
        ++counts.unfinished;
      } else if (outcome->status != Status::succeeded && outcome->status != Status::pruned) {
        ++counts.unsuccessful;
      }
    }
    return counts;
  }

  // Prints the table of jobs, and returns the exit status.
  int report() {
    const auto [unfinished, unsuccessful] = count_outcomes();
    hand_over();
    print_table();
    if (unfinished > 0) {
      tell(fmt::format("{} job(s) go on. Follow them with {}, or stop them with {}", unfinished,
                       command_for("wait", dir_), command_for("cancel", dir_)));
    } else if (unsuccessful > 0) {
      tell(fmt::format("{} of {} job(s) did not succeed; {} runs them again", unsuccessful,
                       jobs_.size(), command_for("resume", dir_)));
    }
    if (interrupted_) return exit_interrupted;
    return unsuccessful + unfinished > 0 ? exit_failure : exit_success;
  }

  bool was_interrupted() const { return interrupted_; }

 private:
  void become_driver(job::Fd lock) {
    driver_.emplace(loop_, dir_, std::move(lock), [this](const std::string& text) {
      progress_ ? progress_->say(text) : tell(text);
    });
  }

  void take_over_if_free() {
    if (driver_ || !may_drive_) return;
    job::Fd lock = try_to_lock_sweep(dir_);
    if (!lock) return;
    become_driver(std::move(lock));
    driver_->take_over();
    driver_->serve_requests();
  }

  void run_until(const std::function<bool()>& done, const std::function<void()>& on_tick) {
    take_over_if_free();
    const auto ticks = loop_.every(Seconds(0.1), [&] {
      take_over_if_free();
      on_tick();
    });
    loop_.run_until(done);
  }

  // Local jobs cannot go on without this process. For all others it only stops watching.
  void interrupt(int signal) {
    const bool insists = std::exchange(interrupted_, true) && signal == SIGINT;
    const std::vector<int> local = driver_ ? driver_->unfinished(true) : std::vector<int>();
    if (local.empty()) return;
    if (progress_ && signal == SIGINT) {
      progress_->say(insists ? "killing the jobs" : "stopping the jobs; Ctrl-C again kills them");
    }
    driver_->stop(local, Status::cancelled, "stopped by " + launchers::signal_name(signal),
                  insists);
  }

  void print_table() {
    constexpr std::size_t most_rows = 100;
    try {
      RunDatabase database(dir_.path.parent_path());
      database.refresh(dir_);
      auto runs =
          database.runs(dir_.name(), jobs_.size() == 1 ? std::optional(jobs_[0]) : std::nullopt);
      const std::size_t all = runs.size();
      runs.resize(std::min(all, most_rows));
      write_out(stdout, render_sweep(runs, Screen::of(stdout)));
      if (all > most_rows)
        tell(fmt::format("{} shows all {} jobs", command_for("show", dir_), all));
    } catch (const std::exception& error) {
      tell(fmt::format("cannot update the run database: {}", error.what()));
    }
  }

  job::SweepDir dir_;
  job::SweepManifest manifest_;
  job::SweepState state_;
  std::vector<int> jobs_;
  launchers::EventLoop loop_;
  std::optional<Progress> progress_;
  std::optional<Driver> driver_;
  std::vector<launchers::EventLoop::Watch> signals_;
  bool interrupted_ = false;
  bool may_drive_ = true;
};

}  // namespace

int run_sweep(const job::SweepDir& dir, job::Fd lock, const std::vector<launchers::Job>& jobs,
              bool detach) {
  const auto is_local = [](const launchers::Job& job) { return job->launcher == "local"; };
  if (detach && std::ranges::any_of(jobs, is_local)) {
    start_in_background(dir, {"drive", dir.name()}, lock.get());
    tell_detached(dir);
    return exit_success;
  }
  Follower follower({dir});
  follower.submit(std::move(lock), jobs);
  if (!detach) {
    follower.follow(true);
    return follower.report();
  }
  if (follower.count_outcomes().unsuccessful > 0) return follower.report();  // some were refused
  follower.hand_over();
  tell_detached(dir);
  return exit_success;
}

int drive_new_sweep(const job::SweepDir& dir, job::Fd lock) {
  std::vector<launchers::Job> jobs;
  for (int index = 0, count = job::read_manifest(dir).jobs; index < count; ++index) {
    jobs.push_back(std::make_shared<job::JobSpec>(job::read_spec(dir.spec(index))));
  }
  Follower follower({dir});
  follower.submit(std::move(lock), jobs);
  follower.follow(false);
  return follower.report();
}

int wait_for_jobs(const Selection& selection) {
  Follower follower(selection);
  follower.follow(false);
  return follower.report();
}

void watch_quietly(const Selection& selection, const std::function<void()>& on_tick) {
  Follower follower(selection);
  follower.watch_quietly(on_tick);
  follower.hand_over();
}

int resume_jobs(const Selection& selection, bool detach) {
  const job::SweepDir& dir = selection.sweep;
  Follower follower(selection);
  follower.wait_for_orphans();
  if (detach) {
    follower.leave_driving_to_background();
    follower.ask("resume");
    tell_detached(dir);
    return exit_success;
  }
  if (!follower.was_interrupted()) follower.ask("resume");
  follower.follow(true);
  return follower.report();
}

int cancel_jobs(const Selection& selection, bool at_once) {
  Follower follower(selection);
  follower.ask(at_once ? "kill" : "cancel");
  follower.follow(false);
  follower.hand_over();
  return follower.was_interrupted() ? exit_interrupted : exit_success;
}

void check_on_sweep(const job::SweepDir& dir) {
  job::Fd lock = try_to_lock_sweep(dir);
  if (!lock) return;
  try {
    launchers::EventLoop loop;
    Driver(loop, dir, std::move(lock), tell).take_over();
  } catch (const Error& error) {
    tell(fmt::format("cannot check on sweep {}: {}", dir.name(), error.what()));
  }
}

std::unique_ptr<RunDatabase> open_runs(const job::Path& root) {
  auto database = std::make_unique<RunDatabase>(root);
  database->refresh();
  for (const job::SweepDir& dir : database->unfinished_sweeps()) {
    const std::uint64_t size = job::size_of(dir.events());
    check_on_sweep(dir);
    if (job::size_of(dir.events()) != size) database->refresh(dir);
  }
  return database;
}

}  // namespace xrun::runner
