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

namespace xrun::runner {

// Returns the root of runs that a job's settings name. Throws a UsageError.
Path root_of(config::Composition composition);

// A plan turns the compositions of a sweep into checked job specs. It writes nothing before
// create().
class Plan {
 public:
  // The root of runs comes from `first`.
  Plan(Task task, const config::Composition& first, bool multirun);
  // Goes on with a search that has been created. `first` is the spec of its job 0.
  Plan(job::SweepDir dir, const job::SweepManifest& manifest, const job::JobSpec& first);

  // Makes the next job, unless its fingerprint is among those to skip. Throws a UsageError.
  void add(const config::Composition& composed, std::vector<std::string> swept);
  // Throws what add() would, and keeps no job.
  void check(const config::Composition& composed) { make_job(composed, {}); }
  // Makes the next job of a sweep that has been created, and writes its spec.
  launchers::Job extend(const config::Composition& composed, std::vector<std::string> swept);
  // A grid has no blueprint.
  void set_search(const job::SearchSettings& search, std::string blueprint);
  void skip(std::set<std::string> fingerprints) { skipped_ = std::move(fingerprints); }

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
  bool runs_from_snapshot(const job::JobSpec& spec) const;
  void relocate(job::Invocation& attempt, const job::JobSpec& spec);
  std::string fingerprint(const job::JobSpec& spec, const std::vector<std::string>& command,
                          const config::Composition& composition);
  void write_secrets() const;
  Path frozen_xrun() const { return dir_.programs() / "xrun"; }

  Task task_;
  config::SecretHider secrets_;
  config::JobFacts facts_;
  Path cwd_;
  job::SweepDir dir_;
  CodeState code_;
  job::Code recorded_code_;
  config::CompositionWriter compositions_;
  Path xrun_ = task_.supervisor();
  int next_index_ = 0;
  bool is_of_format_1_ = false;  // a stored search that is being extended
  std::optional<job::SearchSettings> search_;
  std::string blueprint_;
  Snapshot snapshot_{code_, dir_};
  // The key is a working directory, with the program and the scripts of a command.
  std::map<std::pair<Path, std::vector<std::string>>, std::string> code_fingerprints_;
  std::set<std::string> skipped_;
  std::vector<launchers::Job> jobs_;
  std::set<std::string> told_;
  std::function<void(const std::string&)> notice_;
  EventLoop idle_loop_;
  LauncherSet launchers_{{idle_loop_, dir_, nullptr, notice_}};
};

}  // namespace xrun::runner
