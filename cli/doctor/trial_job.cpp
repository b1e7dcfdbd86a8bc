#include "cli/doctor/trial_job.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/text.hpp"
#include "cli/follow.hpp"
#include "job/json.hpp"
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

// Sends stdout to stderr while it lives, since a launcher may print what is no part of the report.
class OutputToErrors {
 public:
  OutputToErrors() { ::dup2(STDERR_FILENO, STDOUT_FILENO); }
  OutputToErrors(const OutputToErrors&) = delete;
  OutputToErrors& operator=(const OutputToErrors&) = delete;
  ~OutputToErrors() { ::dup2(output_.get(), STDOUT_FILENO); }

 private:
  Fd output_{::dup(STDOUT_FILENO)};
};

// Returns the folders of a path that do not exist yet, deepest first.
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

void report_failure(Finding& found, const job::SweepDir& dir, const job::Failure& failure) {
  constexpr std::size_t most_lines = 6;
  found.facts.put("sweep", dir.name());
  found.report(Verdict::failed, failure.reason, "");
  const auto log = lines_of(failure.log);
  for (std::size_t i = log.size() - std::min(log.size(), most_lines); i < log.size(); ++i)
    found.lines.push_back("| " + fit(printable(log[i]), 400));

  const std::string verb = failure.rank > 0 ? fmt::format("logs --rank {}", *failure.rank)
                           : failure.rank   ? "logs"
                                            : "show";
  found.remedies.push_back(fmt::format("The run is kept. See {}.", command_for(verb, dir)));
}

std::string format_latency(double seconds) {
  return seconds < 1e-3 ? fmt::format("{:.1f} us", seconds * 1e6)
                        : fmt::format("{:.1f} ms", seconds * 1e3);
}

// A rank reports only after it has checked its sums. The job is as fast as its slowest rank.
void report_speed(Finding& found, const job::SweepDir& dir,
                  const std::vector<job::RankRecord>& ranks) {
  std::string backend;
  std::string device;
  std::vector<std::string> hosts;
  double latency = 0;
  double bandwidth = std::numeric_limits<double>::max();
  for (const job::RankRecord& rank : ranks) {
    try {
      const job::Json report = job::Json::parse(rank.report);
      backend = report.at("backend");
      device = report.at("device");
      latency = std::max(latency, report.at("latency_seconds").get<double>());
      bandwidth = std::min(bandwidth, report.at("bytes_per_second").get<double>());
    } catch (const job::Json::exception&) {
      return report_failure(
          found, dir,
          {fmt::format("rank {} on {} did not confirm its sum", rank.rank, rank.host), rank.rank});
    }
    if (hosts.empty() || hosts.back() != rank.host) hosts.push_back(rank.host);
  }
  device = device.substr(0, device.find(':'));
  found.facts.put("backend", backend);
  found.facts.put("device", device);
  found.facts.put("ranks", static_cast<int>(ranks.size()));
  found.facts.put("hosts", list_of(hosts));
  found.lines.push_back(fmt::format("launcher {}, backend {} ({}), {} on {}",
                                    found.facts.at("launcher").text(), backend, device,
                                    counted(ranks.size(), "rank"), join_briefly(hosts)));
  if (ranks.size() == 1) {
    found.lines.emplace_back("the sum is right; one rank has no speed to measure");
    return;
  }
  found.facts.put("latency_seconds", latency);
  found.facts.put("bytes_per_second", bandwidth);
  found.lines.push_back(fmt::format("the sum is right on every rank; latency {}, bandwidth {}/s",
                                    format_latency(latency), format_bytes(bandwidth)));
}

// Adds what the files of the all-reduce's sweep tell: its speed, or the first cause of its failure.
// `lateness` says why it was cancelled, if its time ran out.
void judge_trial(Finding& found, const job::SweepDir& dir, const job::DriverRecord& record,
                 const std::string& lateness) {
  if (!record.outcome) {
    report_failure(found, dir, {lateness.empty() ? "interrupted" : lateness});
    found.report(Verdict::failed, "it could not be stopped",
                 fmt::format("Stop it with {}.", command_for("cancel", dir)));
  } else if (record.outcome->status == job::Status::succeeded) {
    const job::History history = job::read_history(dir.readable(0));
    if (history.attempts.empty() || history.attempts.back().ranks.empty())
      return report_failure(found, dir, {"the job ended, but its files did not arrive here"});
    report_speed(found, dir, history.attempts.back().ranks);
  } else if (!lateness.empty()) {
    found.remedies.emplace_back("Remove the obstacle, or wait longer with --timeout.");
    report_failure(found, dir, {lateness});
  } else {
    const job::Failure unknown{fmt::format("the job is {}", status_name(record.outcome->status))};
    report_failure(found, dir, record.outcome->failure.value_or(unknown));
  }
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
