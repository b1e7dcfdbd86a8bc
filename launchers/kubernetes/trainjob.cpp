// A TrainJob has no pod template. It patches that of a runtime, and only in some places.

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "launchers/kubernetes/manifests.hpp"

namespace xrun::launchers::kubernetes {
namespace {

void refuse_others(const Json& object, std::string_view setting, std::string_view allowed) {
  for (const auto& [key, value] : object.items()) {
    if (is_among(key, allowed)) continue;
    throw UsageError(fmt::format(
        "a TrainJob has no place for launcher.{}.{}. Put that into a runtime, and name it in "
        "launcher.runtime.",
        setting, key == "initContainers" ? "containers or initContainers" : key));
  }
}

Json runtime_reference(const std::string& runtime) {
  const Words parts = split(runtime, '/');
  if (parts.size() == 1) return {{"name", runtime}};
  if (parts.size() > 2 || !is_among(parts[0], "TrainingRuntime ClusterTrainingRuntime")) {
    throw UsageError(fmt::format(
        "launcher.runtime must be NAME, or TrainingRuntime/NAME for one of the namespace, not '{}'",
        runtime));
  }
  return {{"kind", parts[0]}, {"name", parts[1]}};
}

}  // namespace

Json trainjob_spec(Json pod, const job::Resources& shape, const std::string& runtime) {
  Json trainer = {{"numNodes", shape.nodes}, {"numProcPerNode", shape.procs_per_node}};
  Json& container = pod["spec"]["containers"][0];
  for (const std::string key : {"image", "command", "args", "env", "resources"}) {
    trainer[key == "resources" ? "resourcesPerNode" : key] = container[key];
    container.erase(key);
  }
  for (const Json& variable : trainer["env"]) {
    const std::string name = text_at(variable, "/name");
    if (is_among(name,
                 "PET_NNODES PET_NPROC_PER_NODE PET_NODE_RANK PET_MASTER_ADDR PET_MASTER_PORT"))
      throw UsageError(
          fmt::format("Kubeflow sets {}, so leave it out of launcher.container.env", name));
  }
  container.erase("terminationMessagePolicy");
  refuse_others(container, "container", "name securityContext volumeMounts");
  for (const char* key : {"restartPolicy", "automountServiceAccountToken", "enableServiceLinks"})
    pod["spec"].erase(key);
  refuse_others(pod["spec"], "pod",
                "affinity containers imagePullSecrets nodeSelector schedulingGates securityContext "
                "serviceAccountName terminationGracePeriodSeconds tolerations volumes");
  Json nodes = {{"name", "node"}};
  nodes["template"]["spec"]["template"] = pod;
  Json patch = {{"manager", "xrun"}};
  patch["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"].push_back(nodes);
  return {{"runtimeRef", runtime_reference(runtime)},
          {"trainer", trainer},
          {"runtimePatches", Json::array({patch})}};
}

}  // namespace xrun::launchers::kubernetes
