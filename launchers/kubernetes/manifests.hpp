#pragma once

#include <map>
#include <string>
#include <vector>

#include "launchers/kubernetes/kubectl.hpp"

// The launcher's settings, and the objects that they describe. All are pure functions of a spec.
namespace xrun::launchers::kubernetes {

// Where things are in a pod.
inline constexpr const char* spec_mount = "/xrun/job";
inline constexpr const char* runs_mount = "/xrun/runs";
inline constexpr const char* scratch_mount = "/xrun/tmp";
inline constexpr const char* tools_mount = "/xrun/tools";  // the copy out of launcher.xrun_image
inline constexpr const char* copied_xrun = "/xrun/tools/bin/xrun";

enum class Kind { job, pytorchjob, trainjob };

// This launcher's own settings, as literal text. docs/kubernetes.md gives their meaning.
struct Options {
  using Names = std::vector<std::string>;
  using Labels = std::map<std::string, std::string>;

  Kind kind = Kind::job;
  std::string runtime = "torch-distributed";
  std::string context;
  std::string name_space;
  std::string image;
  std::string xrun = "xrun";
  std::string xrun_image;
  std::string claim;
  Names host_paths;
  std::string service_account;
  Labels node_selector;
  config::Value tolerations{config::Value::List()};
  Names image_pull_secrets;
  Labels labels;
  std::string queue;
  std::string gpu_resource = "nvidia.com/gpu";
  int pack = 1;
  std::optional<bool> upload;
  std::optional<config::Value> driver_job;  // with the settings that differ for its pod
  Seconds ttl{7 * 24 * 3600};
  config::Value pod{config::Value::Map()};
  config::Value container{config::Value::Map()};

  static Names keys();
  // Throws a UsageError.
  static Options parse(const config::Value& frozen);
  static Options of(const job::JobSpec& spec);
};

// Every object and pod has this label, with the name of its workload: its Job, PyTorchJob or
// TrainJob.
inline constexpr const char* job_label = "xrun/job";
// A pod's label with the rank of its template's first node. Under a Master, workers start at 1.
inline constexpr const char* first_node_label = "xrun/first-node";

std::string container_name(Kind kind);
// Returns the name that kubectl has for this kind of object.
std::string resource_name(Kind kind);

// What a job's Secret holds.
struct Secrets {
  std::string token;
  std::map<std::string, std::string> variables;
  // The job's code, as the pieces of an archive or else as the path of one on the claim.
  std::vector<std::string> code;
  std::string code_file;
};

// A list: the workload, then the objects that it is to own. None has a namespace. There are several
// jobs only in a pack.
Json job_manifests(const std::vector<Job>& jobs, const std::string& name, const Secrets& secrets);
// Returns how many jobs of a pack its pod runs at once.
int side_by_side(const job::JobSpec& spec);

// Returns a TrainJob's spec for the pods of this template. Throws a UsageError for what it lacks.
Json trainjob_spec(Json pod, const job::Resources& shape, const std::string& runtime);

// The same list for a pod that runs `xrun pod ARGUMENT...` to drive a sweep.
Json driver_manifests(const job::JobSpec& spec, const std::string& name, const Words& arguments,
                      const Secrets& secrets);

// A small Job whose one pod has the job's volume, and idles until it is no longer used.
Json reader_manifest(const job::JobSpec& spec, const std::string& name);

}  // namespace xrun::launchers::kubernetes
