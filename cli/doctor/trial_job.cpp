#include "cli/doctor/trial_job.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/text.hpp"
#include "runner/driver/driver.hpp"

namespace xrun::cli::doctor {
namespace {

using config::Value;

constexpr Seconds longest_cancellation{60};

bool is_given(const Value& settings, const std::string& key) {
  return settings.find(key) != nullptr && !settings.at(key).is_null();
}

void fill_in_defaults(Value& settings, const TrialOptions& options) {
  const int local_gpus = options.local_gpus;
  const auto by_default = [&](const std::string& key, const Value& value) {
    if (!is_given(settings, "launcher." + key)) settings.set("launcher." + key, value);
  };
  const bool has_nodes = is_given(settings, "launcher.nodes") && settings.at("launcher.nodes") != 1;
  const bool fills_gpus =
      options.is_local && local_gpus > 0 && !is_given(settings, "launcher.gpus_per_proc");
  by_default("procs_per_node", fills_gpus ? local_gpus : has_nodes ? 1 : 2);
  by_default("gpus_per_proc", fills_gpus || options.backend == "nccl" ? 1 : 0);
  // With no core reserved, the job does not queue behind the user's own.
  if (options.is_local) by_default("cpus_per_proc", 0);
  by_default("time", "5m");
  by_default("join_timeout", "2m");
  by_default("grace", 5);
  settings.set("launcher.max_restarts", 0);
}

// The manual launcher prints its commands, which are no part of the report.
class OutputToErrors {
 public:
  OutputToErrors() { ::dup2(STDERR_FILENO, STDOUT_FILENO); }
  OutputToErrors(const OutputToErrors&) = delete;
  OutputToErrors& operator=(const OutputToErrors&) = delete;
  ~OutputToErrors() { ::dup2(output_.get(), STDOUT_FILENO); }

 private:
  Fd output_{::dup(STDOUT_FILENO)};
};

// Deepest first.
std::vector<Path> missing_folders(Path path) {
  std::vector<Path> missing;
  for (; !std::filesystem::exists(path); path = path.parent_path()) missing.push_back(path);
  return missing;
}

void remove_sweep(const job::SweepDir& dir, const std::vector<Path>& folders_made) {
  std::error_code error;
  for (const Path& file : job::files_to_remove_first(dir)) std::filesystem::remove(file, error);
  std::filesystem::remove_all(dir.path, error);
  if (error) tell(fmt::format("cannot remove {}: {}", dir.path.string(), error.message()));
  if (folders_made.empty()) return;
  const std::filesystem::directory_iterator entries(folders_made.front(), error);
  if (std::distance(entries, {}) == 1) ::unlink((folders_made.front() / ".gitignore").c_str());
  for (const Path& folder : folders_made) ::rmdir(folder.c_str());  // unless others use it now
}

Finding blank_finding() { return {"all_reduce", "all-reduce"}; }

}  // namespace

TrialJob::TrialJob(config::Composition composition, TrialOptions options)
    : options_(std::move(options)) {
  fill_in_defaults(composition.xrun, options_);
  runner::Task task = runner::Task::of_this_program({job::all_reduce_word, options_.backend});
  // Pods share one image, so all of them choose alike. Other nodes might not.
  if (options_.backend == "auto" && !options_.shares_files) task.command.emplace_back("--or-tcp");
  plan_.emplace(std::move(task), composition, false);
  plan_->add(composition, {});
}

Finding TrialJob::skipped(const std::string& reason) {
  return blank_finding().report(Verdict::skipped, reason, "");
}

Finding TrialJob::run() {
  const job::SweepDir& dir = plan_->dir();
  const std::vector<Path> folders_made = missing_folders(dir.path.parent_path());
  Finding found = blank_finding();
  const launchers::Job job = plan_->jobs().front();
  found.facts.put("launcher", job->launcher);
  Fd lock;
  try {
    lock = plan_->create(false);
  } catch (const std::exception& error) {
    lock = Fd();
    remove_sweep(dir, folders_made);
    return found.report(Verdict::failed, error.what(), "Make room, or set XRUN_ROOT.");
  }

  const job::DriverRecord record = drive(std::move(lock), job);
  if (interrupted_ && record.outcome) {
    found.report(Verdict::skipped, "interrupted", "");
  } else {
    judge_trial(found, dir, record, lateness_);
  }
  if (found.has_failed()) return found;
  EventLoop idle_loop;
  launchers::find_launcher(job->launcher).make({idle_loop, dir, nullptr, tell})->clean_up(*job);
  remove_sweep(dir, folders_made);
  return found;
}

job::DriverRecord TrialJob::drive(Fd lock, const launchers::Job& job) {
  const OutputToErrors quiet;
  EventLoop loop;
  runner::Driver driver(loop, plan_->dir(), std::move(lock), tell);
  const auto record = [&]() -> const job::DriverRecord& { return driver.record_of(job->index); };
  bool gives_up = false;
  EventLoop::Watch last_chance;
  const auto cancel = [&](const std::string& reason) {
    driver.stop({job->index}, job::Status::cancelled, reason, true);
    last_chance = loop.after(longest_cancellation, [&] { gives_up = true; });
  };

  std::vector<EventLoop::Watch> watches;
  std::signal(SIGPIPE, SIG_IGN);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    watches.push_back(loop.on_signal(signal, [&, signal] {
      gives_up = std::exchange(interrupted_, true);
      cancel("stopped by " + signal_name(signal));
    }));
  }
  watches.push_back(loop.after(options_.timeout, [&] {
    const bool has_started = !job::read_history(plan_->dir().readable(job->index)).attempts.empty();
    lateness_ = join_path(fmt::format("the job did not {} within {}", has_started ? "end" : "start",
                                      format_duration(options_.timeout)),
                          record().detail.empty() ? "" : " " + record().detail, ':');
    cancel(lateness_);
  }));
  watches.push_back(loop.every(Seconds(5), [&] {
    if (!record().detail.empty()) driver.tell_once("the all-reduce waits: " + record().detail);
  }));

  driver.submit({job});
  driver.serve_requests();
  loop.run_until([&] { return gives_up || driver.is_idle(); });
  return record();
}

}  // namespace xrun::cli::doctor
