#include "cli/follow.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <functional>
#include <numeric>
#include <optional>
#include <ranges>
#include <utility>

#include "base/exit_codes.hpp"
#include "base/host.hpp"
#include "base/process.hpp"
#include "base/shell.hpp"
#include "cli/views/progress.hpp"
#include "cli/views/run_views.hpp"
#include "cli/views/search_views.hpp"
#include "runner/driver/claim.hpp"
#include "runner/library/launch.hpp"
#include "runner/search/search.hpp"

namespace xrun::cli {
namespace {

using Action = runner::Request::Action;

std::vector<std::string> background_command(const job::SweepDir& dir, const std::string& command) {
  return {own_executable(), runner::background_word, command, dir.name(),
          "--root",         dir.path.parent_path()};
}

// Starts an xrun command that outlives a logout. It inherits `lock`, if there is one.
void start_in_background(const job::SweepDir& dir, const std::string& command, int lock = -1) {
  const Fd log = open_file(dir.driver_log(), O_WRONLY | O_CREAT | O_APPEND);
  spawn(
      {.argv = background_command(dir, command), .descriptors = {-1, log.get(), log.get(), lock}});
}

// Follows a sweep, or one job of it, for a command. It becomes the driver whenever there is none.
// It handles Ctrl-C, SIGTERM and SIGHUP for as long as it lives.
class Follower {
 public:
  struct Counts {
    int all = 0;
    int unfinished = 0;
    int unsuccessful = 0;
  };

  explicit Follower(results::Selection selection)
      : selection_(std::move(selection)),
        manifest_(job::read_manifest(selection_.sweep)),
        state_(selection_.sweep, manifest_.jobs),
        jobs_(selection_.index ? 1 : manifest_.jobs) {
    std::iota(jobs_.begin(), jobs_.end(), selection_.index.value_or(0));
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    std::signal(SIGTTOU, SIG_IGN);  // or writing in the background could suspend it
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
      struct sigaction inherited{};
      ::sigaction(signal, nullptr, &inherited);
      if (signal == SIGHUP && inherited.sa_handler == SIG_IGN) continue;  // under nohup
      signals_.push_back(loop_.on_signal(signal, [this, signal] { interrupt(signal); }));
    }
  }

  // Drives a new sweep.
  void submit(Fd lock, const std::vector<launchers::Job>& jobs) {
    if (!claim_.try_to_take())
      throw Error("a command on " + claim_.rival() + " has taken the sweep over");
    become_driver(std::move(lock), true);
    driver_->submit(jobs);
    driver_->serve_requests();
  }

  // Returns when the request has been served, by whoever drives.
  void ask(Action action, int trials = 0) {
    const Path request =
        runner::send_request(selection_.sweep, {action, selection_.index.value_or(-1), trials});
    if (!may_drive_) start_in_background(selection_.sweep, "wait");
    const auto waker = loop_.every(Seconds(0.5), [this] { wake_suspended_driver(); });
    const auto reminder = loop_.after(Seconds(10), [this] {
      if (driver_ || exists(selection_.sweep.away())) return;
      tell(
          fmt::format("the sweep's driver has not answered yet. It was started on {}; if it is "
                      "suspended there, continue it with 'fg'.",
                      manifest_.host));
    });
    run_until([&] { return interrupted_ || !std::filesystem::exists(request); });
    std::filesystem::remove(request);
  }

  // Waits until the local jobs of a dead driver have stopped, since only then can they run again.
  void wait_for_orphans() {
    run_until([this] { return interrupted_ || !driver_ || driver_->unfinished(true).empty(); });
  }

  // Shows progress until the jobs have ended. With `echo`, a single job's output too.
  void follow(bool echo) {
    notice_new_trials();
    progress_.emplace(selection_.sweep, state_, jobs_, echo && !manifest_.multirun);
    const auto is_over = [this] {
      const bool has_seen_all = progress_->all_ended() && !expects_trials();
      // If the driver has just exited, a request may still need to be served.
      if (!driver_) {
        return interrupted_ || (has_seen_all && !runner::has_requests(selection_.sweep) &&
                                (selection_.index || !exists(selection_.sweep.away())));
      }
      if (driver_->is_idle()) return true;
      // Local jobs that this command started end with it, whichever of them it was asked about.
      return (interrupted_ || (has_seen_all && selection_.index)) &&
             driver_->unfinished(true).empty();
    };
    run_until(is_over, [this] { progress_->update(); });
    notice_new_trials();
    progress_->update();
    progress_->close();
    progress_.reset();
    if (driver_ && !interrupted_) driver_->notify_of_end();
  }

  // Shows nothing, and returns false if a signal has ended the wait before the jobs have ended.
  bool follow_quietly(const std::function<bool()>& should_cancel) {
    bool is_cancelled = false;
    const auto cancel_if_asked = [&] {
      if (is_cancelled || !should_cancel()) return;
      is_cancelled = true;
      runner::send_request(selection_.sweep, {Action::cancel});
    };
    run_until([this] { return interrupted_ || count_outcomes().unfinished == 0; }, cancel_if_asked);
    return count_outcomes().unfinished == 0;
  }

  // From now on, ask() starts a driver in the background instead of becoming it.
  void leave_driving_to_background() {
    stop_driving();
    may_drive_ = false;
  }

  // Releases the sweep, and starts a driver in the background if its jobs need one.
  void hand_over() {
    // A driver in the background that was told to end leaves no successor.
    const bool is_dismissed = interrupted_ && is_in_background_;
    const bool is_needed = driver_ && driver_->is_needed() && !is_dismissed && !start_successor();
    stop_driving();
    if (is_needed) start_in_background(selection_.sweep, "wait");
  }

  Counts count_outcomes() {
    state_.refresh();
    Counts counts{.all = static_cast<int>(jobs_.size())};
    for (const int index : jobs_) {
      // The driver's memory comes first, since its files may be on a full disk.
      const auto& outcome = (driver_ ? driver_->record_of(index) : state_[index]).outcome;
      if (!outcome) {
        ++counts.unfinished;
      } else if (outcome->status != job::Status::succeeded &&
                 outcome->status != job::Status::pruned) {
        ++counts.unsuccessful;
      }
    }
    return counts;
  }

  bool was_interrupted() const { return interrupted_; }

 private:
  void say(const std::string& text) { progress_ ? progress_->say(text) : tell(text); }

  // Fetches from a driver in a cluster now and then. Only a driver here can serve a request.
  bool is_away() {
    const job::SweepDir& dir = selection_.sweep;
    if (!exists(dir.away())) return false;
    const Seconds start = node::Clock::steady_time();
    if (start < next_fetch_) return true;
    try {
      if (runner::fetch_sweep(dir, runner::has_requests(dir),
                              std::bind_front(&Follower::say, this)))
        return false;
    } catch (const Error& error) {
      if (std::exchange(fetch_error_, error.what()) != error.what())
        say("cannot fetch the sweep from its driver: " + fetch_error_);
    }
    const Seconds end = node::Clock::steady_time();
    next_fetch_ = end + std::max(Seconds(2), (end - start) * 5);
    return true;
  }

  bool start_successor() {
    return driver_->start_successor(background_command(selection_.sweep, "wait"));
  }

  // A site may kill this process, or a laptop may close, and a search would then stand still.
  void secure_search() {
    if (!driver_ || !driver_->manifest().search || driver_->manifest().search->halted ||
        is_in_background_ || !driver_->is_needed() || std::exchange(is_secured_, true))
      return;
    start_successor();
    if (exists(selection_.sweep.away())) stop_driving();
  }

  void become_driver(Fd lock, bool is_new) {
    driver_.emplace(loop_, selection_.sweep, std::move(lock),
                    std::bind_front(&Follower::say, this));
    driver_->check_parents_with(check_on_sweep);
    // Any other way out would record the jobs' ends over those of the new driver.
    driver_->guard_with([this] {
      if (!claim_.is_lost()) return;
      tell("a command on another machine has taken the sweep over, so this one ends");
      std::_Exit(exit_failure);
    });
    if (driver_->manifest().search) search_.emplace(loop_, *driver_, selection_.sweep, is_new);
  }

  void wake_suspended_driver() const {
    for (const pid_t pid : suspended_holders_of(selection_.sweep.lock())) {
      if (::kill(pid, SIGCONT) != 0) continue;
      tell(fmt::format("the sweep's driver (process {}) was suspended, and now goes on", pid));
    }
  }

  void stop_driving() {
    claim_.release();
    driver_.reset();
    search_.reset();
  }

  void take_over_if_free() {
    if (driver_ || !may_drive_) return;
    Fd lock = runner::try_to_lock_sweep(selection_.sweep);
    if (!lock || is_away()) return;
    if (!claim_.try_to_take()) {
      if (std::exchange(has_told_of_rival_, true)) return;
      return say(fmt::format(
          "the sweep's driver is on {}. If that has died, this command takes over in {}.",
          claim_.rival(), format_duration(node::lease_term)));
    }
    become_driver(std::move(lock), false);
    driver_->take_over();
    driver_->serve_requests();
  }

  void run_until(const std::function<bool()>& done, const std::function<void()>& on_tick = [] {}) {
    take_over_if_free();
    const auto ticks = loop_.every(Seconds(0.1), [&] {
      take_over_if_free();
      secure_search();
      notice_new_trials();
      on_tick();
    });
    loop_.run_until(done);
  }

  void notice_new_trials() {
    if (!manifest_.search || selection_.index) return;
    manifest_ = driver_ ? driver_->manifest() : job::read_manifest(selection_.sweep);
    state_.grow_to(manifest_.jobs);
    for (int index = static_cast<int>(jobs_.size()); index < manifest_.jobs; ++index) {
      jobs_.push_back(index);
      if (progress_) progress_->add(index);
    }
  }

  bool expects_trials() const {
    const auto& search = manifest_.search;
    return search && !selection_.index && !search->halted && search->jobs_left(manifest_.jobs) > 0;
  }

  // Stops the local jobs, which cannot outlive this process. Other jobs go on unwatched.
  void interrupt(int signal) {
    const bool insists = std::exchange(interrupted_, true) && signal == SIGINT;
    if (search_) search_->interrupt();
    const std::vector<int> local = driver_ ? driver_->unfinished(true) : std::vector<int>();
    if (local.empty()) return;
    if (progress_ && signal == SIGINT) {
      progress_->say(insists ? "killing the jobs" : "stopping the jobs; Ctrl-C again kills them");
    }
    driver_->stop(local, job::Status::cancelled, "stopped by " + signal_name(signal), insists);
  }

  results::Selection selection_;
  job::SweepManifest manifest_;
  job::SweepState state_;
  std::vector<int> jobs_;
  EventLoop loop_;
  std::optional<Progress> progress_;
  std::optional<runner::Driver> driver_;
  std::optional<runner::Search> search_;
  // This comes after the driver, so that it ends while the lock is held.
  runner::Claim claim_{selection_.sweep};
  std::vector<EventLoop::Watch> signals_;
  Seconds next_fetch_{0};
  std::string fetch_error_;
  bool is_in_background_ = std::ranges::count(own_command_line(), runner::background_word) > 0;
  bool is_secured_ = false;
  bool has_told_of_rival_ = false;
  bool interrupted_ = false;
  bool may_drive_ = true;
};

void tell_detached(const job::SweepDir& dir) {
  tell(fmt::format("follow it with {}, or stop it with {}", command_for("wait", dir),
                   command_for("cancel", dir)));
  write_out(stdout, dir.name() + '\n');
}

// `logs -f`, `ls --watch` and `ui` check on a sweep again and again.
void tell_once(const std::string& text) {
  static std::set<std::string> told;
  if (told.insert(text).second) tell(text);
}

void print_jobs(const results::Selection& selection) {
  constexpr std::size_t most_rows = 100;
  const job::SweepDir& dir = selection.sweep;
  try {
    results::RunDatabase database(dir.path.parent_path());
    database.refresh(dir);
    auto runs = database.runs(dir.name(), selection.index);
    const Screen screen = Screen::of(stdout);
    const std::string best =
        selection.index
            ? ""
            : render_best(dir, results::Ranking::of(job::read_manifest(dir), runs, ""), screen);
    const std::size_t all = runs.size();
    runs.resize(std::min(all, most_rows));
    write_out(stdout, render_sweep(runs, screen));
    if (all > most_rows) tell(fmt::format("{} shows all {} jobs", command_for("show", dir), all));
    write_out(stdout, best);
  } catch (const std::exception& error) {
    tell(fmt::format("cannot update the run database: {}", error.what()));
  }
}

// Releases the sweep, prints its jobs, and returns the exit status.
int close_with_report(Follower& follower, const results::Selection& selection) {
  const job::SweepDir& dir = selection.sweep;
  const auto [all, unfinished, unsuccessful] = follower.count_outcomes();
  follower.hand_over();
  print_jobs(selection);
  const job::SweepManifest manifest = job::read_manifest(dir);
  const int untried =
      manifest.search && !selection.index ? manifest.search->jobs_left(manifest.jobs) : 0;
  if (unfinished > 0) {
    tell(fmt::format("{} job(s) go on. Follow them with {}, or stop them with {}", unfinished,
                     command_for("wait", dir), command_for("cancel", dir)));
  } else if (untried > 0) {
    const int repeats = manifest.search->repeats;
    tell(fmt::format("the search has {} trial(s) left; {} goes on",
                     (untried + repeats - 1) / repeats, command_for("resume", dir)));
  } else if (unsuccessful > 0) {
    tell(fmt::format("{} of {} job(s) did not succeed; {} runs them again", unsuccessful, all,
                     command_for("resume", dir)));
  }
  if (follower.was_interrupted()) return exit_interrupted;
  return unsuccessful > 0 || unfinished > 0 || untried > 0 ? exit_failure : exit_success;
}

}  // namespace

std::string command_for(const std::string& verb, const job::SweepDir& dir) {
  std::vector<std::string> words{dir.name()};
  if (const Path root = dir.path.parent_path(); root != results::runs_root()) {
    words.insert(words.end(), {"--root", short_path(root)});
  }
  return fmt::format("'xrun {} {}'", verb, shell_join(words));
}

int run_sweep(const job::SweepDir& dir, Fd lock, const std::vector<launchers::Job>& jobs,
              bool detach) {
  if (detach && std::ranges::any_of(jobs, &job::JobSpec::is_local)) {
    start_in_background(dir, "drive", lock.get());
    tell_detached(dir);
    return exit_success;
  }
  Follower follower({dir});
  follower.submit(std::move(lock), jobs);
  if (!detach) {
    follower.follow(true);
    return close_with_report(follower, {dir});
  }
  if (follower.count_outcomes().unsuccessful > 0)
    return close_with_report(follower, {dir});  // some were refused
  follower.hand_over();
  tell_detached(dir);
  return exit_success;
}

void run_quietly(const job::SweepDir& dir, Fd lock, const std::vector<launchers::Job>& jobs,
                 const std::function<bool()>& should_cancel) {
  {
    Follower follower({dir});
    follower.submit(std::move(lock), jobs);
    if (follower.follow_quietly(should_cancel)) return;
  }
  cancel_jobs({dir}, false);
}

int drive_new_sweep(const job::SweepDir& dir, Fd lock) {
  std::vector<launchers::Job> jobs;
  for (int index = 0, count = job::read_manifest(dir).jobs; index < count; ++index) {
    jobs.push_back(std::make_shared<job::JobSpec>(job::read_spec(dir.spec(index))));
  }
  Follower follower({dir});
  follower.submit(std::move(lock), jobs);
  follower.follow(false);
  return close_with_report(follower, {dir});
}

int wait_for_jobs(const results::Selection& selection) {
  Follower follower(selection);
  follower.follow(false);
  return close_with_report(follower, selection);
}

int resume_jobs(const results::Selection& selection, bool detach, int trials) {
  const job::SweepDir& dir = selection.sweep;
  Follower follower(selection);
  follower.wait_for_orphans();
  if (detach) {
    // Local jobs would end with this command.
    const auto is_local = [&](int index) { return job::read_spec(dir.spec(index)).is_local(); };
    if (std::ranges::any_of(std::views::iota(0, job::read_manifest(dir).jobs), is_local))
      follower.leave_driving_to_background();
    follower.ask(Action::resume, trials);
    follower.hand_over();
    tell_detached(dir);
    return exit_success;
  }
  if (!follower.was_interrupted()) follower.ask(Action::resume, trials);
  follower.follow(true);
  return close_with_report(follower, selection);
}

int cancel_jobs(const results::Selection& selection, bool at_once) {
  Follower follower(selection);
  follower.ask(at_once ? Action::kill : Action::cancel);
  follower.follow(false);
  follower.hand_over();
  return follower.was_interrupted() ? exit_interrupted : exit_success;
}

bool check_on_sweep(const job::SweepDir& dir) {
  Fd lock = runner::try_to_lock_sweep(dir);
  if (!lock) return false;
  if (exists(dir.away())) {
    tell_once(fmt::format("sweep {} is driven in its cluster; {} fetches the news", dir.name(),
                          command_for("wait", dir)));
    return false;
  }
  try {
    EventLoop loop;  // never run, so no timer of a launcher, a search or --fail-fast can act
    runner::Driver driver(loop, dir, std::move(lock), tell_once);
    std::optional<runner::Search> scorer;  // it scores trials that have ended
    if (driver.manifest().search) scorer.emplace(loop, driver, dir, false);
    driver.inspect();
  } catch (const Error& error) {
    tell_once(fmt::format("cannot check on sweep {}: {}", dir.name(), error.what()));
  }
  return true;
}

std::unique_ptr<results::RunDatabase> open_runs(const Path& root) {
  auto database = std::make_unique<results::RunDatabase>(root);
  database->refresh();
  for (const job::SweepDir& dir : database->unfinished_sweeps()) {
    if (check_on_sweep(dir)) database->refresh(dir);
  }
  return database;
}

}  // namespace xrun::cli
