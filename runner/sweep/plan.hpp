#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "config/secrets/hider.hpp"
#include "config/stored_composition.hpp"
#include "job/sweep.hpp"
#include "runner/driver/driver.hpp"
#include "runner/programs/program.hpp"
#include "runner/sweep/code.hpp"
#include "runner/sweep/done_jobs.hpp"

namespace xrun::runner {

// Returns the root of runs that a job's settings name. Throws a UsageError.
Path root_of(config::Composition composition);

// A plan turns the compositions of a sweep into checked job specs. It writes nothing before
// create().
class Plan {
 public:
  // The root of runs comes from `first`. The code is today's unless it is given.
  Plan(Task task, const config::Composition& first, bool multirun,
       std::optional<job::CodeCapture> code = {});
  // Goes on with a search that has been created. `first` is the spec of its job 0.
  Plan(job::SweepDir dir, const job::SweepManifest& manifest, const job::JobSpec& first);

  // Makes the next job, unless it is among those to skip. Throws a UsageError.
  void add(const config::Composition& composed, std::vector<std::string> swept);
  // Throws what add() would, and keeps no job.
  void check(const config::Composition& composed) { make_job(composed, {}); }
  // Makes the next job of a sweep that has been created, and writes its spec.
  launchers::Job extend(const config::Composition& composed, std::vector<std::string> swept);
  // A grid has no blueprint.
  void set_search(const job::SearchSettings& search, std::string blueprint);
  void skip(DoneJobs done) { done_ = std::move(done); }

  // Has the next job's script start with these results of its resolvers.
  void pin(std::string pins) { next_pins_ = std::move(pins); }

  const Task& task() const { return task_; }
  config::SecretHider& secrets() { return secrets_; }
  const job::SweepDir& dir() const { return dir_; }
  const std::vector<launchers::Job>& jobs() const { return jobs_; }
  // Returns the launchers' scripts or manifests.
  std::string describe();

  // Makes the sweep's directory, whole or not at all, and returns its lock.
  Fd create(bool fail_fast);

 private:
  launchers::Job make_job(config::Composition composed, std::vector<std::string> swept);
  config::Value shaped_settings(const job::JobSpec& spec, const config::Composition& composition);
  config::Value settle_launch(job::JobSpec& spec, const config::Composition& composition);
  job::Invocation invocation(const job::JobSpec& spec, const config::Composition& composition,
                             const config::Value& settings);
  job::Invocation invocation_on_restart(const job::JobSpec& spec, const config::Composition& first);
  job::CodeMode code_mode(const config::Value& settings);
  void freeze_programs(job::JobSpec& spec, bool is_asked_for);
  void settle_inputs(job::JobSpec& spec, const config::Composition& composition);
  void write_secrets() const;
  Path frozen_xrun() const { return dir_.programs() / "xrun"; }

  Task task_;
  config::JobFacts facts_;
  Path cwd_;
  job::SweepDir dir_;
  job::CodeStore store_ = job::CodeStore::of_user(dir_.path.parent_path());
  std::string salt_ = read_file(store_.salt()).value_or(random_hex(32));
  config::SecretHider secrets_{salt_};
  SweepCode code_;
  config::CompositionWriter compositions_;
  Path xrun_ = task_.supervisor();
  int next_index_ = 0;
  std::string next_pins_;
  bool has_callbacks_ = false;
  std::optional<job::JobSpec> first_;  // of a stored search that is being extended
  std::optional<job::SearchSettings> search_;
  std::string blueprint_;
  std::optional<DoneJobs> done_;
  std::vector<launchers::Job> jobs_;
  std::set<std::string> told_;
  std::function<void(const std::string&)> notice_;
  EventLoop idle_loop_;
  LauncherSet launchers_{{idle_loop_, dir_, nullptr, notice_}};
};

}  // namespace xrun::runner
