#include "launchers/kubernetes/workload.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/text.hpp"
#include "launchers/kubernetes/pod.hpp"

namespace xrun::launchers::kubernetes {
namespace {

Json list_objects(const Kubectl& kubectl, const std::string& resources, const std::string& filter,
                  Seconds timeout) {
  const Json list = Json::parse(
      kubectl.run({"get", resources, filter, "--output=json"}, {}, timeout), nullptr, false);
  if (!list.contains("items")) throw Error("kubectl did not print a list of " + resources);
  return list["items"];
}

std::string label_of(const Json& object, const char* key) {
  const Json& labels = part_at(object, "/metadata/labels");
  return labels.is_object() ? labels.value(key, "") : "";
}

// Returns the object's condition of this type and status, or null.
const Json& condition(const Json& object, const char* type, const char* status = "True") {
  static const Json none;
  for (const Json& entry : part_at(object, "/status/conditions")) {
    if (text_at(entry, "/type") == type && text_at(entry, "/status") == status) return entry;
  }
  return none;
}

std::optional<Obstacle> obstacle_of(const Json& container) {
  const std::string reason = text_at(container, "/state/waiting/reason");
  const std::string message = text_at(container, "/state/waiting/message");
  if (reason.empty() || is_among(reason, "ContainerCreating PodInitializing CrashLoopBackOff"))
    return {};
  if (!contains(reason, "Image")) return {{"its container cannot be made", message}};
  return {{"the image " + text_at(container, "/image") + " cannot be pulled", message}};
}

// A TrainJob's kubelet starts a container again, and then has its end in another place.
const Json& end_of(const Json& container) {
  const Json& end = part_at(container, "/state/terminated");
  return end.is_object() ? end : part_at(container, "/lastState/terminated");
}

bool is_failure(int status) {
  return status != 0 && status != pod_interrupted && status != pod_killed;
}

std::optional<job::Failure> failure_of(const std::string& pod, const Json& container) {
  const Json& end = end_of(container);
  const int status = end.is_object() ? end.value("exitCode", 0) : 0;
  if (status == 0 || status == pod_interrupted) return {};
  const std::string reason = text_at(end, "/reason");
  std::string message = text_at(end, "/message");
  message.erase(message.find_last_not_of('\n') + 1);
  if (reason == "OOMKilled") {
    message = "it ran out of memory; raise launcher.memory";
  } else if (reason == "StartError") {
    message += ". Put xrun in the image, or set launcher.xrun or launcher.xrun_image";
  } else if (message.empty() || status > 128) {  // then the message is just the end of its log
    message = fmt::format("it ended with status {}", status);
  }
  return job::Failure{.reason = fmt::format("pod {}: {}", pod, message), .host = pod};
}

bool is_node_zero(const Json& pod) {
  return label_of(pod, first_node_label) == "0" &&
         (label_of(pod, "batch.kubernetes.io/job-completion-index") == "0" ||
          label_of(pod, "training.kubeflow.org/replica-index") == "0");
}

Pod read_pod(const Json& object, Kind kind) {
  const std::string phase = text_at(object, "/status/phase");
  Pod pod{.name = text_at(object, "/metadata/name"),
          .uid = text_at(object, "/metadata/uid"),
          .created = text_at(object, "/metadata/creationTimestamp"),
          .leads = is_node_zero(object),
          .is_over = phase == "Succeeded" || phase == "Failed",
          .is_being_deleted = !text_at(object, "/metadata/deletionTimestamp").empty(),
          .grace = Seconds(object.value("/metadata/deletionGracePeriodSeconds"_json_pointer, 0))};
  std::set<std::string> sidecars;
  for (const Json& container : part_at(object, "/spec/initContainers")) {
    if (container.contains("restartPolicy")) sidecars.insert(text_at(container, "/name"));
  }
  for (const Json& container : part_at(object, "/spec/containers"))
    sidecars.insert(text_at(container, "/name"));
  sidecars.erase(container_name(kind));
  for (const char* group : {"/status/initContainerStatuses", "/status/containerStatuses"}) {
    for (const Json& container : part_at(object, group)) {
      if (!pod.obstacle) pod.obstacle = obstacle_of(container);
      const std::string name = text_at(container, "/name");
      if (!pod.failure && !sidecars.contains(name)) pod.failure = failure_of(pod.name, container);
      if (name != container_name(kind)) continue;
      const Json& end = end_of(container);
      const int status = end.is_object() ? end.value("exitCode", 0) : 0;
      pod.ran_out_of_memory = text_at(end, "/reason") == "OOMKilled";
      const bool has_sidecar = part_at(object, "/spec/containers").size() > 1;
      const bool stays = kind == Kind::trainjob ? is_failure(status) || (status == 0 && has_sidecar)
                                                : has_sidecar && !pod.is_over;
      if (end.is_object() && !pod.is_being_deleted && stays) pod.lingers_after = status;
      pod.is_running = part_at(container, "/state/running").is_object();
      pod.has_log = pod.is_running || !text_at(end, "/containerID").empty();
    }
  }
  if (const Json& unplaced = condition(object, "PodScheduled", "False"); !unplaced.is_null()) {
    const std::string message = text_at(unplaced, "/message");
    pod.obstacle = {"no node can take its pod", message, message};
    std::erase_if(pod.obstacle->variant, is_digit);  // the counts of nodes
  }
  return pod;
}

void read_job(const Json& object, Workload& workload) {
  using State = Workload::State;
  workload.uid = text_at(object, "/metadata/uid");
  if (part_at(object, "/metadata/generation") == 1)
    workload.created = text_at(object, "/metadata/creationTimestamp");
  workload.pods_wanted = object.value("/spec/completions"_json_pointer, 0);
  workload.pods_wanted += object.value("/spec/trainer/numNodes"_json_pointer, 0);
  for (const Json& replicas : part_at(object, "/spec/pytorchReplicaSpecs")) {
    workload.pods_wanted += replicas.value("replicas", 1);
  }
  workload.state = State::active;
  if (part_at(object, "/spec/suspend") == true ||
      part_at(object, "/spec/runPolicy/suspend") == true) {
    workload.state = State::suspended;
  }
  if (!condition(object, "Complete").is_null() || !condition(object, "Succeeded").is_null()) {
    workload.state = State::succeeded;
  }
  if (const Json& failed = condition(object, "Failed"); !failed.is_null()) {
    workload.state = State::failed;
    workload.message = text_at(failed, "/message");
  }
}

void add_object(const Json& object, Kind kind, Workload& workload) {
  if (text_at(object, "/kind") != "Pod") return read_job(object, workload);
  const Pod& pod = workload.pods.emplace_back(read_pod(object, kind));
  if (!workload.obstacle && !pod.is_over && !pod.is_being_deleted) workload.obstacle = pod.obstacle;
}

// The cluster waits for a pod that lingers, and takes a kill for memory for the loss of a pod.
void conclude_from_pods(Workload& workload) {
  for (const Pod& pod : workload.pods) {
    if (workload.has_ended()) return;
    const int status = pod.lingers_after.value_or(pod_interrupted);
    if (pod.ran_out_of_memory || is_failure(status)) {
      workload.state = Workload::State::failed;
    } else if (status == 0 && pod.leads) {
      workload.state = Workload::State::succeeded;
    }
    workload.is_unaware = workload.has_ended();
  }
}

// Kueue keeps its reason in an object of its own.
void add_obstacles_from_kueue(const Kubectl& kubectl, std::map<std::string, Workload>& workloads,
                              Seconds timeout) try {
  std::map<std::string, Workload*> held;  // by uid
  for (auto& [name, workload] : workloads) {
    if (workload.state == Workload::State::suspended) held[workload.uid] = &workload;
  }
  if (held.empty()) return;
  constexpr const char* label = "kueue.x-k8s.io/job-uid";
  for (const Json& object : list_objects(kubectl, "workloads.kueue.x-k8s.io",
                                         fmt::format("--selector={}", label), timeout)) {
    const auto found = held.find(label_of(object, label));
    const std::string reason = text_at(condition(object, "QuotaReserved", "False"), "/message");
    if (found != held.end() && !reason.empty())
      found->second->obstacle = {"its queue has not admitted it", reason};
  }
} catch (const Error&) {
  return;  // there may be no Kueue, or no right to read its objects
}

// Some causes show nowhere but in an event.
void add_obstacles_from_events(const Kubectl& kubectl, std::map<std::string, Workload>& workloads,
                               Seconds timeout) {
  std::map<std::string, Workload*> unexplained;  // by the uid of what an event would be about
  for (auto& [name, workload] : workloads) {
    if (workload.state != Workload::State::active || workload.obstacle) continue;
    if (std::cmp_less(workload.pods.size(), workload.pods_wanted)) {
      unexplained[workload.uid] = &workload;
    }
    for (const Pod& pod : workload.pods) {
      if (!pod.has_log && !pod.is_over) unexplained[pod.uid] = &workload;
    }
  }
  if (unexplained.empty()) return;
  try {
    for (const Json& event :
         list_objects(kubectl, "events", "--field-selector=type=Warning", timeout)) {
      const auto about = unexplained.find(text_at(event, "/involvedObject/uid"));
      if (about == unexplained.end() || text_at(event, "/reason") == "FailedScheduling") continue;
      const bool is_of_pod = about->first != about->second->uid;
      about->second->obstacle = {is_of_pod ? "its pod cannot start" : "its pods cannot be made",
                                 text_at(event, "/message")};
    }
  } catch (const Error&) {
    return;  // jobs can be followed without the right to read events
  }
}

}  // namespace

std::map<std::string, std::string> sweeps_of_workloads(const Kubectl& kubectl, Kind kind) {
  std::map<std::string, std::string> sweeps;
  for (const Json& object :
       list_objects(kubectl, resource_name(kind), "--selector=xrun/sweep", usual_timeout))
    sweeps[text_at(object, "/metadata/name")] = label_of(object, "xrun/sweep");
  return sweeps;
}

std::map<std::string, Workload> observe(const Kubectl& kubectl, Kind kind, const Words& names,
                                        Seconds timeout) {
  std::map<std::string, Workload> workloads;
  for (const std::string& name : names) workloads[name];
  const std::string resources = resource_name(kind) + ",pods";
  for (const std::string& selector : selectors_for(names)) {
    for (const Json& object : list_objects(kubectl, resources, selector, timeout))
      add_object(object, kind, workloads[label_of(object, job_label)]);
  }
  for (auto& [name, workload] : workloads) {
    std::ranges::sort(workload.pods, {}, &Pod::created);
    conclude_from_pods(workload);
  }
  add_obstacles_from_kueue(kubectl, workloads, timeout);
  add_obstacles_from_events(kubectl, workloads, timeout);
  return workloads;
}

std::string selector_for(const Words& names) {
  return fmt::format("--selector={} in ({})", job_label, fmt::join(names, ","));
}

Words selectors_for(const Words& names) {
  constexpr std::ptrdiff_t most_names = 250;
  Words selectors;
  for (auto next = names.begin(); next != names.end();) {
    const auto first = std::exchange(next, std::ranges::next(next, most_names, names.end()));
    selectors.push_back(selector_for(Words(first, next)));
  }
  return selectors;
}

}  // namespace xrun::launchers::kubernetes
