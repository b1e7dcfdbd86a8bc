#include "cli/follow.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/exit_codes.hpp"
#include "base/shell.hpp"
#include "cli/follower.hpp"
#include "cli/views/run_views.hpp"
#include "cli/views/search_summary.hpp"

namespace xrun::cli {
namespace {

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
    const std::string best = selection.index ? "" : render_search(dir, runs, screen);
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
      manifest.search && !selection.index ? manifest.search->trials - manifest.jobs : 0;
  if (unfinished > 0) {
    tell(fmt::format("{} job(s) go on. Follow them with {}, or stop them with {}", unfinished,
                     command_for("wait", dir), command_for("cancel", dir)));
  } else if (untried > 0) {
    tell(fmt::format("the search has {} trial(s) left; {} goes on", untried,
                     command_for("resume", dir)));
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
    follower.leave_driving_to_background();
    follower.ask("resume", trials);
    tell_detached(dir);
    return exit_success;
  }
  if (!follower.was_interrupted()) follower.ask("resume", trials);
  follower.follow(true);
  return close_with_report(follower, selection);
}

int cancel_jobs(const results::Selection& selection, bool at_once) {
  Follower follower(selection);
  follower.ask(at_once ? "kill" : "cancel");
  follower.follow(false);
  follower.hand_over();
  return follower.was_interrupted() ? exit_interrupted : exit_success;
}

bool check_on_sweep(const job::SweepDir& dir) {
  Fd lock = runner::try_to_lock_sweep(dir);
  if (!lock) return false;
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
