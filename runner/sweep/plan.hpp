#pragma once

#include <deque>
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
std::string launcher_named_in(config::Composition composition);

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

  // Each of these holds for the jobs that are added from now on.

  // The jobs start from the present working directory. `sample` is one of them.
  void set_task(Task task, const config::Composition& sample);
  void set_parent(job::ParentLink parent) { parent_ = std::move(parent); }
  // `text` is from freeze_tree().
  void set_tree(const std::string& text);
  // Has their scripts start with these results of their resolvers.
  void pin(std::string pins) { pins_ = std::move(pins); }
  // `number` is 0 for the code that the plan began with, or else a result of add_code().
  void use_code(std::size_t number) { code_number_ = number; }

  std::size_t add_code(job::CodeCapture code);
  bool shares_files(const std::string& launcher) { return launchers_[launcher].shares_files(); }

  const Task& task() const { return task_; }
  config::SecretHider& secrets() { return secrets_; }
  const job::SweepDir& dir() const { return dir_; }
  const std::vector<launchers::Job>& jobs() const { return jobs_; }
  // Returns the launchers' scripts or manifests.
  std::string describe();

  // Makes the sweep's directory, whole or not at all, and returns its lock. Throws a UsageError if
  // the name is taken.
  Fd create(bool fail_fast, const std::string& name = "");

 private:
  launchers::Job make_job(config::Composition composed, std::vector<std::string> swept);
  config::Value shaped_settings(const job::JobSpec& spec, const config::Composition& composition);
  config::Value settle_launch(job::JobSpec& spec, const config::Composition& composition);
  job::Invocation invocation(const job::JobSpec& spec, const config::Composition& composition,
                             const config::Value& settings);
  job::Invocation invocation_on_restart(const job::JobSpec& spec, const config::Composition& first);
  void settle_parent(job::JobSpec& spec, const config::Composition& composition);
  job::CodeMode code_mode(const job::JobSpec& spec, const config::Value& settings);
  void freeze_programs(job::JobSpec& spec, bool is_asked_for);
  void settle_inputs(job::JobSpec& spec, const config::Composition& composition);
  void write_secrets() const;
  std::vector<Path> save_code();
  SweepCode& code() { return codes_[code_number_]; }
  Path frozen_xrun() const { return dir_.programs() / "xrun"; }

  Task task_;
  config::JobFacts facts_;
  Path cwd_;
  job::SweepDir dir_;
  job::CodeStore store_ = job::CodeStore::of_user(dir_.path.parent_path());
  std::string salt_ = read_file(store_.salt()).value_or(random_hex(32));
  config::SecretHider secrets_{salt_};
  std::deque<SweepCode> codes_;
  std::size_t code_number_ = 0;
  std::map<int, std::size_t> later_codes_;  // of the jobs whose code is not the first
  config::CompositionWriter compositions_;
  Path xrun_ = task_.supervisor();
  int next_index_ = 0;
  std::string pins_;
  std::string tree_;
  std::map<std::string, std::string> trees_;  // by name
  std::optional<job::ParentLink> parent_;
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
