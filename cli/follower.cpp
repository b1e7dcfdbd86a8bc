#include "cli/follower.hpp"

#include <fcntl.h>

#include <algorithm>
#include <csignal>
#include <numeric>
#include <utility>

#include "base/process.hpp"
#include "cli/command_line.hpp"
#include "runner/library/launch.hpp"

namespace xrun::cli {

void start_in_background(const job::SweepDir& dir, const std::string& command, int lock) {
  const Fd log = open_file(dir.driver_log(), O_WRONLY | O_CREAT | O_APPEND);
  spawn({.argv = {own_executable(), runner::background_word, command, dir.name(), "--root",
                  dir.path.parent_path()},
         .descriptors = {-1, log.get(), log.get(), lock}});
}

Follower::Follower(results::Selection selection)
    : selection_(std::move(selection)),
      manifest_(job::read_manifest(selection_.sweep)),
      state_(selection_.sweep, manifest_.jobs),
      jobs_(selection_.index ? 1 : manifest_.jobs) {
  std::iota(jobs_.begin(), jobs_.end(), selection_.index.value_or(0));
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction inherited{};
    ::sigaction(signal, nullptr, &inherited);
    if (signal == SIGHUP && inherited.sa_handler == SIG_IGN) continue;  // under nohup
    signals_.push_back(loop_.on_signal(signal, [this, signal] { interrupt(signal); }));
  }
}

void Follower::submit(Fd lock, const std::vector<launchers::Job>& jobs) {
  become_driver(std::move(lock), true);
  driver_->submit(jobs);
  driver_->serve_requests();
}

void Follower::ask(const std::string& action, int trials) {
  const Path request =
      runner::send_request(selection_.sweep, {action, selection_.index.value_or(-1), trials});
  if (!may_drive_) start_in_background(selection_.sweep, "wait");
  run_until([&] { return interrupted_ || !std::filesystem::exists(request); }, [] {});
  std::filesystem::remove(request);
}

void Follower::wait_for_orphans() {
  run_until([this] { return interrupted_ || !driver_ || driver_->unfinished(true).empty(); },
            [] {});
}

void Follower::follow(bool echo) {
  notice_new_trials();
  progress_.emplace(selection_.sweep, state_, jobs_, echo && !manifest_.multirun);
  const auto is_over = [this] {
    const bool has_seen_all = progress_->all_ended() && !expects_trials();
    // If the driver has just exited, a request may still need to be served.
    if (!driver_) return interrupted_ || (has_seen_all && !runner::has_requests(selection_.sweep));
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
}

void Follower::follow_quietly(const std::function<void()>& on_tick) {
  run_until([this] { return interrupted_ || count_outcomes().unfinished == 0; }, on_tick);
}

void Follower::leave_driving_to_background() {
  stop_driving();
  may_drive_ = false;
}

void Follower::hand_over() {
  // A driver in the background that was told to end leaves no successor.
  const bool is_dismissed =
      interrupted_ && std::ranges::count(own_command_line(), runner::background_word) > 0;
  const bool is_needed = driver_ && driver_->is_needed() && !is_dismissed;
  stop_driving();
  if (is_needed) start_in_background(selection_.sweep, "wait");
}

Follower::Counts Follower::count_outcomes() {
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

void Follower::become_driver(Fd lock, bool is_new) {
  driver_.emplace(loop_, selection_.sweep, std::move(lock), [this](const std::string& text) {
    progress_ ? progress_->say(text) : tell(text);
  });
  if (driver_->manifest().search) search_.emplace(loop_, *driver_, selection_.sweep, is_new);
}

void Follower::stop_driving() {
  driver_.reset();
  search_.reset();
}

void Follower::take_over_if_free() {
  if (driver_ || !may_drive_) return;
  Fd lock = runner::try_to_lock_sweep(selection_.sweep);
  if (!lock) return;
  become_driver(std::move(lock), false);
  driver_->take_over();
  driver_->serve_requests();
}

void Follower::run_until(const std::function<bool()>& done, const std::function<void()>& on_tick) {
  take_over_if_free();
  const auto ticks = loop_.every(Seconds(0.1), [&] {
    take_over_if_free();
    notice_new_trials();
    on_tick();
  });
  loop_.run_until(done);
}

void Follower::notice_new_trials() {
  if (!manifest_.search || selection_.index) return;
  manifest_ = driver_ ? driver_->manifest() : job::read_manifest(selection_.sweep);
  state_.grow_to(manifest_.jobs);
  for (int index = static_cast<int>(jobs_.size()); index < manifest_.jobs; ++index) {
    jobs_.push_back(index);
    if (progress_) progress_->add(index);
  }
}

bool Follower::expects_trials() const {
  const auto& search = manifest_.search;
  return search && !selection_.index && !search->halted && manifest_.jobs < search->trials;
}

// Stops the local jobs, which cannot outlive this process. Other jobs go on unwatched.
void Follower::interrupt(int signal) {
  const bool insists = std::exchange(interrupted_, true) && signal == SIGINT;
  if (search_) search_->interrupt();
  const std::vector<int> local = driver_ ? driver_->unfinished(true) : std::vector<int>();
  if (local.empty()) return;
  if (progress_ && signal == SIGINT) {
    progress_->say(insists ? "killing the jobs" : "stopping the jobs; Ctrl-C again kills them");
  }
  driver_->stop(local, job::Status::cancelled, "stopped by " + signal_name(signal), insists);
}

}  // namespace xrun::cli
