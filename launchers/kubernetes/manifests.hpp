#pragma once

#include <map>
#include <string>

#include "launchers/kubernetes/documents.hpp"
#include "launchers/kubernetes/options.hpp"

// What is sent to the cluster. All of it is a pure function of a spec.
namespace xrun::launchers::kubernetes {

// Every object and pod has this label, with the name of its Job or PyTorchJob.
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
};

// A list: the Job or PyTorchJob, then the objects that it is to own. None has a namespace.
Json job_manifests(const job::JobSpec& spec, const std::string& name, const Secrets& secrets);

// A small Job whose one pod has the job's volume, and idles until it is no longer used.
Json reader_manifest(const job::JobSpec& spec, const std::string& name);

}  // namespace xrun::launchers::kubernetes
