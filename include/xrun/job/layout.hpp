#pragma once

#include <string>

#include "xrun/types.hpp"

// The name of every file under the root of runs. docs/formats.md says what each holds.
namespace xrun::job {

// The version of the files in a sweep's or a job's directory, the specs aside.
inline constexpr int format_version = 2;
// The newest version of a spec.
inline constexpr int spec_format_version = 2;

struct JobDir {
  Path path;

  Path manifest() const { return path / "job.json"; }
  Path config() const { return path / "config.yaml"; }
  Path overrides() const { return path / "overrides.yaml"; }
  Path events() const { return path / "events.jsonl"; }
  Path metrics() const { return path / "metrics.jsonl"; }
  Path restarts() const { return path / ".restarts"; }
  Path code_record() const { return path / ".code"; }
  Path outside_checkpoints() const { return path / ".checkpoints"; }
  Path saves() const { return path / ".saves"; }
  Path parent_checkpoint() const { return path / ".from"; }
  Path wanted_shape() const { return path / ".shape"; }
  Path lease() const { return path / ".lease"; }
  Path logs() const { return path / "logs"; }
  Path log(int rank) const { return logs() / ("rank" + std::to_string(rank) + ".log"); }
  Path system_metrics() const { return logs() / "system.jsonl"; }
  Path checkpoints() const { return path / "checkpoints"; }
};

struct SweepDir {
  Path path;

  std::string name() const { return path.filename(); }
  Path manifest() const { return path / "sweep.json"; }
  Path events() const { return path / "events.jsonl"; }
  Path lock() const { return path / ".lock"; }
  Path claims() const { return path / ".claims"; }
  // Names the launcher whose cluster has the sweep, while its driver runs there.
  Path away() const { return path / ".away"; }
  Path token() const { return path / "token"; }
  Path secrets() const { return path / "secrets"; }
  Path pending_callbacks() const { return path / ".callbacks"; }
  Path requests() const { return path / "requests"; }
  Path driver_log() const { return path / "driver.log"; }
  Path labels() const { return path / "labels.jsonl"; }
  Path blueprint() const { return path / "search.yaml"; }
  // The files of a version of the code. The first version has no suffix.
  Path code_version(const std::string& suffix = "") const {
    return path / ("code" + suffix + ".json");
  }
  Path code_diff(const std::string& suffix = "") const {
    return path / ("code" + suffix + ".diff");
  }
  Path snapshot(const std::string& suffix = "") const { return path / ("snapshot" + suffix); }
  Path programs(const std::string& suffix = "") const {
    return (suffix.empty() ? path : path / ("programs" + suffix)) / "bin";
  }
  // Holds the suffix of the version that a job runs from now on, if that is not the first.
  Path chosen_code(int index) const {
    return specs() / ((index < 0 ? "later" : std::to_string(index)) + ".code");
  }
  // Frozen files that a command names, each in a folder that is named by its digest.
  Path scripts() const { return path / "scripts"; }
  // A config tree as it was at submission.
  Path tree(const std::string& name) const { return path / ("tree-" + name); }
  // A launcher's own files: scripts, manifests, scheduler logs.
  Path launcher_files(const std::string& launcher) const { return path / launcher; }
  Path specs() const { return path / "specs"; }
  Path spec(int index) const { return specs() / (std::to_string(index) + ".json"); }
  // Where the files of an imported run are.
  Path origin(int index) const { return specs() / (std::to_string(index) + ".origin"); }
  JobDir job(int index) const { return {path / std::to_string(index)}; }
  // A copy of what a job on another file system has streamed home.
  JobDir mirror(int index) const { return {path / "mirror" / std::to_string(index)}; }
  // Returns where to read a job's files: its own directory if that is here, or else its mirror.
  JobDir readable(int index) const;
};

inline Path database_file(const Path& root) { return root / "xrun.db"; }
inline Path lock_of_names(const Path& root) { return root / ".names"; }
inline Path import_lock(const Path& root) { return root / ".import"; }

}  // namespace xrun::job
