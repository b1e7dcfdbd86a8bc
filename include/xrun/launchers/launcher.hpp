#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "xrun/config/value.hpp"
#include "xrun/error.hpp"
#include "xrun/event_loop.hpp"
#include "xrun/job/events.hpp"
#include "xrun/job/layout.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::job {
using xrun::Path;
using xrun::Seconds;
}  // namespace xrun::job

namespace xrun::launchers {

using xrun::EventLoop;
using xrun::Seconds;
using Job = std::shared_ptr<const job::JobSpec>;

// A launcher whose jobs the user starts may give a job this handle, followed by the number of
// attempts that the job has made so far. If such a job makes another attempt after it has ended,
// the driver gives it to adopt() again.
inline constexpr const char* restartable_handle = "by hand after ";

// What a launcher has learnt about one job. Reporting the same again costs nothing.
struct JobUpdate {
  enum class Phase {
    waiting,
    running,
    ended,  // none of the job's processes is left, and it will not be started again
  };

  int index = 0;
  Phase phase = Phase::waiting;
  std::string handle;  // all that adopt() needs to find the job again; empty keeps the last one
  std::string detail;  // why the job waits
  // How the job ended, as far as the launcher knows. The driver uses this only if the job recorded
  // no end of its own, or an interruption. If neither knows, the job is lost.
  std::optional<job::Outcome> outcome;
  // inspect() sets this if adopt() could learn more. The next driver then adopts the job.
  bool is_provisional = false;
};

// A job that an earlier driver left unfinished. Its handle is empty if it got none.
struct UnfinishedJob {
  Job job;
  std::string handle;
};

struct LauncherContext {
  EventLoop& loop;
  job::SweepDir sweep;
  // Stores the update before it returns, and never calls back into the launcher.
  std::function<void(const JobUpdate&)> report;
  // Tells the user something, once for each text.
  std::function<void(const std::string&)> notice;
  // As `report`, with one write for all. On a network file system, each write waits for the server.
  std::function<void(const std::vector<JobUpdate>&)> report_all;

  void report_end(int index, std::optional<job::Outcome> outcome = {}) const {
    report({index, JobUpdate::Phase::ended, "", "", std::move(outcome)});
  }
};

// Starts `xrun node` for the jobs of one sweep, somewhere, and reports what becomes of them.
// It works from the context's loop, and sets its own timers there.
class Launcher {
 public:
  virtual ~Launcher() = default;

  // Whether jobs run on this machine as children of the driver, and so end with it. The others go
  // on when it exits.
  virtual bool is_local() const { return false; }
  // Whether the submitter's paths mean the same where jobs run.
  virtual bool shares_files() const { return true; }
  // False if the user starts them, so that the submitter has nothing to wait for.
  virtual bool starts_jobs() const { return true; }
  // Whether jobs should start in a copy of the code and under a copy of xrun, as suits a queue.
  virtual bool prefers_snapshot() const { return false; }
  // What `gpus_per_proc: auto` means here.
  virtual int automatic_gpus() const { return 1; }
  // How many cores a job with these `launcher` settings may take with each GPU; 0 if not known.
  virtual int cores_a_gpu(const config::Value& /*settings*/) const { return 0; }
  // How many GPUs a node has, and how many such jobs can run at once. Each is 0 if it is not known.
  virtual int gpus_of_a_node() const { return 0; }
  virtual int jobs_that_fit(const job::Resources& /*wanted*/) const { return 0; }

  // Checks a spec and fills in what depends on the launcher, before anything is written.
  // `options` holds this launcher's own keys. Throws a UsageError.
  virtual void prepare(job::JobSpec& spec, const config::Value& options) = 0;
  // The script, manifest or commands that submit() would use. It has no effects.
  virtual std::string describe(const std::vector<Job>& jobs) const = 0;

  // Takes jobs whose specs are in the sweep's directory. A job that ended earlier may come again.
  // If it throws, the jobs for which it has reported no handle count as failed.
  virtual void submit(const std::vector<Job>& jobs) = 0;
  // Follows a job that an earlier driver left unfinished. Its handle is empty if it got none.
  virtual void adopt(const Job& job, const std::string& handle) = 0;
  // Asks about all unfinished jobs now. If the scheduler cannot be reached, no status changes.
  virtual void poll() = 0;
  // Stops jobs for good: with their grace, or at once. Each is reported as ended in due course.
  virtual void cancel(const std::vector<int>& indices, bool at_once) = 0;

  // Reports what has become of these jobs, for a command that only reads, such as `xrun ls`. It
  // may ask a scheduler, but must not start, stop or signal anything: another process may be
  // driving the jobs. Such a command calls nothing else that has effects, and never runs the loop.
  virtual void inspect(const std::vector<UnfinishedJob>& /*jobs*/) {
    throw Error("its launcher tells of jobs only to a driver, such as 'xrun wait'");
  }

  // Whether the job may be submitted while its parent is unfinished, since it will start only once
  // that has succeeded. Otherwise the driver holds it back, and asks again from time to time.
  virtual bool can_await_parent(const job::JobSpec& /*spec*/) { return false; }

  // Whether some job would not start or go on unless a driver stays.
  virtual bool needs_driver() const { return is_local(); }

  // Has a job of the scheduler's drive the sweep, if this spec asks for that, and says whether it
  // does. `command` follows the sweep, and drives it whenever nobody else does. A launcher that
  // shares no files sends the sweep away, and must be its last driver here until fetch_sweep().
  virtual bool start_driver(const job::JobSpec& /*spec*/,
                            const std::vector<std::string>& /*command*/) {
    return false;
  }
  // Brings a sweep that is away up to date here. Returns true if it is back: its driver there has
  // ended, as `recall` makes it do.
  virtual bool fetch_sweep(bool /*recall*/) { return true; }

  // For a launcher that shares no files: whether it sends this job's frozen code to the nodes.
  // It returns nothing to have that done if the command names a file of the checkout.
  virtual std::optional<bool> uploads_code(const job::JobSpec& /*spec*/) const { return false; }
  // For a launcher that shares no files: copies a job's directory to its place in the sweep's, and
  // returns the size in bytes. `xrun_image` is the option --xrun-image, or empty.
  virtual std::uint64_t pull(const job::JobSpec& spec, bool /*has_ended*/,
                             const std::string& /*xrun_image*/) {
    throw Error("the launcher " + spec.launcher + " cannot copy a job's directory");
  }
  // Deletes what the scheduler keeps of a job that has ended.
  virtual void clean_up(const job::JobSpec& /*spec*/) {}
};

}  // namespace xrun::launchers
