#include "launchers/kubernetes/manifests.hpp"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "launchers/kubernetes/pod.hpp"

namespace xrun::launchers::kubernetes {
namespace {

// How many pods may be killed outright. A pod that was asked to stop, or evicted, does not count.
constexpr int most_lost_pods = 3;
constexpr int killed = 137;
// The time that a pod gets to send its last lines, after its ranks have had their grace.
constexpr Seconds time_to_wind_up{15};

std::int64_t whole_seconds(Seconds time) {
  return static_cast<std::int64_t>(std::min(std::ceil(time.count()), 2e9));
}

// Kubernetes expands $(NAME) in a command, and turns $$ into $.
std::string literally(std::string_view word) { return replace_all(word, "$", "$$"); }

class Builder {
 public:
  Builder(const job::JobSpec& spec, std::string name)
      : spec_(spec), options_(Options::of(spec)), name_(std::move(name)) {}

  Json job_with_parts(const Secrets& secrets) const {
    const bool is_plain = options_.kind == Kind::job;
    Json main = is_plain ? indexed_job(secrets) : pytorch_job(secrets);
    Json& policy = is_plain ? main["spec"] : main["spec"]["runPolicy"];
    if (options_.ttl.count() > 0) policy["ttlSecondsAfterFinished"] = whole_seconds(options_.ttl);
    if (!options_.queue.empty()) {
      main["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] = options_.queue;
      policy["suspend"] = true;
    }
    Json all = Json::array({main, config_map(), secret(secrets)});
    if (is_plain) all.push_back(service());
    return all;
  }

  Json reader() const {
    constexpr int day = 24 * 3600;
    Json pod = base_pod(base_container({"idle"}));
    overlay(pod["spec"]["containers"][0], to_document(options_.container));
    // The user's settings go first, since they name the container as a job's pod does.
    pod = customized(pod);
    Json& container = pod["spec"]["containers"][0];
    for (const char* key : {"livenessProbe", "readinessProbe", "startupProbe"})
      container.erase(key);
    container["name"] = container_name(Kind::job);
    container["resources"] = small_resources();
    pod["spec"]["terminationGracePeriodSeconds"] = 1;
    Json job = object("batch/v1", "Job");
    job["spec"] = {{"backoffLimit", 0},
                   {"activeDeadlineSeconds", day},
                   {"ttlSecondsAfterFinished", 0},
                   {"template", pod}};
    return job;
  }

 private:
  Json labels() const {
    Json all = options_.labels;
    all.update({{"app.kubernetes.io/managed-by", "xrun"},
                {"xrun/sweep", spec_.sweep},
                {"xrun/run", spec_.id},
                {job_label, name_}});
    return all;
  }

  Json object(const char* version, const char* kind) const {
    return {{"apiVersion", version},
            {"kind", kind},
            {"metadata", {{"name", name_}, {"labels", labels()}}}};
  }

  Json config_map() const {
    Json map = object("v1", "ConfigMap");
    map["immutable"] = true;
    map["data"]["spec.json"] = job::serialize(spec_);
    return map;
  }

  Json secret(const Secrets& secrets) const {
    Json made = object("v1", "Secret");
    made["immutable"] = true;
    made["stringData"]["token"] = secrets.token;
    for (const auto& [name, value] : secrets.variables) made["stringData"]["env." + name] = value;
    return made;
  }

  Json service() const {
    Json made = object("v1", "Service");
    made["spec"] = {{"clusterIP", "None"},
                    {"publishNotReadyAddresses", true},
                    {"selector", {{job_label, name_}}}};
    return made;
  }

  Json indexed_job(const Secrets& secrets) const {
    Json pod = node_pod(secrets, fmt::format("{0}-0.{0}", name_),
                        "metadata.annotations['batch.kubernetes.io/job-completion-index']", 0);
    pod["spec"]["subdomain"] = name_;
    const Json disrupted = {{"type", "DisruptionTarget"}, {"status", "True"}};
    const Json stopped = {{"containerName", container_name(Kind::job)},
                          {"operator", "In"},
                          {"values", {pod_interrupted}}};
    const Json failed = {{"operator", "NotIn"}, {"values", {killed, pod_interrupted}}};
    Json job = object("batch/v1", "Job");
    Json& spec = job["spec"];
    spec = {{"completionMode", "Indexed"},
            {"completions", spec_.resources.nodes},
            {"parallelism", spec_.resources.nodes},
            {"backoffLimit", most_lost_pods},
            {"podReplacementPolicy", "Failed"}};
    spec["podFailurePolicy"]["rules"] = {
        {{"action", "Ignore"}, {"onPodConditions", Json::array({disrupted})}},
        {{"action", "Ignore"}, {"onExitCodes", stopped}},
        {{"action", "FailJob"}, {"onExitCodes", failed}}};
    // Node 0 succeeds only when every rank has.
    spec["successPolicy"]["rules"][0]["succeededIndexes"] = "0";
    spec["template"] = customized(pod);
    return job;
  }

  Json pytorch_job(const Secrets& secrets) const {
    const job::Resources& shape = spec_.resources;
    const int masters = shape.elastic() ? 0 : 1;
    const auto replicas = [&](int count, int first_node) -> Json {
      Json pod = node_pod(secrets, name_ + (masters == 1 ? "-master-0" : "-worker-0"),
                          "metadata.labels['training.kubeflow.org/replica-index']", first_node);
      pod["spec"].erase("restartPolicy");
      return {{"replicas", count}, {"restartPolicy", "ExitCode"}, {"template", customized(pod)}};
    };
    Json job = object("kubeflow.org/v1", "PyTorchJob");
    Json& spec = job["spec"];
    spec["nprocPerNode"] = std::to_string(shape.procs_per_node);
    spec["runPolicy"]["cleanPodPolicy"] = "Running";
    if (shape.elastic()) {
      spec["elasticPolicy"] = {{"minReplicas", shape.min_nodes}, {"maxReplicas", shape.nodes}};
    } else {
      spec["pytorchReplicaSpecs"]["Master"] = replicas(1, 0);
    }
    if (shape.nodes > masters) {
      spec["pytorchReplicaSpecs"]["Worker"] = replicas(shape.nodes - masters, masters);
    }
    return job;
  }

  // The node's rank is `first_node` plus the number in the pod's `index_field`.
  Json node_pod(const Secrets& secrets, const std::string& endpoint, const char* index_field,
                int first_node) const {
    Json container =
        base_container({"node", "--spec", fmt::format("{}/spec.json", spec_mount), "--endpoint",
                        endpoint, "--first", std::to_string(first_node), "--index", "$(XRUN_POD)"});
    container["env"] = {
        {{"name", "XRUN_POD"}, {"valueFrom", {{"fieldRef", {{"fieldPath", index_field}}}}}},
        {{"name", "TMPDIR"}, {"value", scratch_mount}}};
    for (const auto& [name, value] : secrets.variables) {
      const Json source = {{"secretKeyRef", {{"name", name_}, {"key", "env." + name}}}};
      container["env"].push_back({{"name", name}, {"valueFrom", source}});
    }
    container["resources"] = node_resources();

    Json pod = base_pod(container);
    pod["metadata"]["labels"][first_node_label] = std::to_string(first_node);
    pod["spec"]["terminationGracePeriodSeconds"] =
        whole_seconds(spec_.resources.grace + time_to_wind_up);
    const Json token = {{"key", "token"}, {"path", "token"}};
    const Json sources = {{{"configMap", {{"name", name_}}}},
                          {{"secret", {{"name", name_}, {"items", Json::array({token})}}}}};
    mount(pod, "xrun-job", spec_mount, {{"projected", {{"sources", sources}}}});
    mount(pod, "xrun-tmp", scratch_mount, {{"emptyDir", Json::object()}});
    mount(pod, "xrun-shm", "/dev/shm", {{"emptyDir", {{"medium", "Memory"}}}});
    overlay(pod["spec"]["containers"][0], to_document(options_.container));
    return pod;
  }

  Json node_resources() const {
    const job::Resources& shape = spec_.resources;
    Json resources = Json::object();
    if (shape.cpus_per_proc > 0) {
      resources["requests"]["cpu"] =
          std::to_string(std::int64_t{*shape.cpus_per_proc} * shape.procs_per_node);
    }
    if (shape.memory > 0) {
      const std::string amount = fmt::format("{}Mi", (shape.memory + (1 << 20) - 1) >> 20);
      resources["requests"]["memory"] = amount;
      resources["limits"]["memory"] = amount;
    }
    if (shape.gpus_per_node() > 0) {
      resources["limits"]["nvidia.com/gpu"] = std::to_string(shape.gpus_per_node());
    }
    return resources;
  }

  // A namespace with a quota refuses a container that names none.
  static Json small_resources() {
    return {{"requests", {{"cpu", "10m"}, {"memory", "64Mi"}}},
            {"limits", {{"cpu", "1"}, {"memory", "512Mi"}}}};
  }

  Json base_container(const std::vector<std::string>& arguments) const {
    return {{"name", container_name(options_.kind)},
            {"image", options_.image},
            {"command", Json::array({literally(spec_.xrun), "pod"})},
            {"args", arguments},
            {"terminationMessagePolicy", "FallbackToLogsOnError"}};
  }

  Json base_pod(const Json& container) const {
    Json pod = {{"metadata", {{"labels", labels()}}},
                {"spec",
                 {{"restartPolicy", "Never"},
                  {"automountServiceAccountToken", false},
                  {"enableServiceLinks", false},
                  {"containers", Json::array({container})}}}};
    Json& spec = pod["spec"];
    if (!options_.service_account.empty()) spec["serviceAccountName"] = options_.service_account;
    if (!options_.node_selector.empty()) spec["nodeSelector"] = options_.node_selector;
    if (!options_.tolerations.as_list().empty()) {
      spec["tolerations"] = to_document(options_.tolerations);
    }
    for (const std::string& name : options_.image_pull_secrets) {
      spec["imagePullSecrets"].push_back({{"name", name}});
    }
    mount(pod, "xrun-runs", runs_mount,
          options_.claim.empty()
              ? Json{{"emptyDir", Json::object()}}
              : Json{{"persistentVolumeClaim", {{"claimName", options_.claim}}}});
    for (int number = 0; const std::string& path : options_.host_paths) {
      mount(pod, fmt::format("xrun-host-{}", number++), path, {{"hostPath", {{"path", path}}}});
    }
    if (!options_.xrun_image.empty()) add_installer(pod);
    return pod;
  }

  void add_installer(Json& pod) const {
    const Json tools = mount(pod, "xrun-tools", tools_mount, {{"emptyDir", Json::object()}});
    Json installer = {
        {"name", "xrun-install"},
        {"image", options_.xrun_image},
        {"command", {literally(options_.xrun), "pod", "install", "--dir", tools_mount}},
        {"terminationMessagePolicy", "FallbackToLogsOnError"},
        {"resources", small_resources()},
        {"volumeMounts", Json::array({tools})}};
    if (spec_.uses_trainer()) installer["command"].push_back("--trainer");
    // A namespace's security policy holds for every container.
    if (const config::Value* security = options_.container.child("securityContext")) {
      installer["securityContext"] = to_document(*security);
    }
    pod["spec"]["initContainers"].push_back(installer);
  }

  static Json mount(Json& pod, const std::string& name, const std::string& path,
                    const Json& source) {
    Json volume = {{"name", name}};
    volume.update(source);
    pod["spec"]["volumes"].push_back(volume);
    Json place = {{"name", name}, {"mountPath", path}};
    pod["spec"]["containers"][0]["volumeMounts"].push_back(place);
    return place;
  }

  Json customized(Json pod) const {
    Json patch = to_document(options_.pod);
    if (patch.contains("metadata")) overlay(pod["metadata"], patch["metadata"]);
    patch.erase("metadata");
    overlay(pod["spec"], patch);
    return pod;
  }

  const job::JobSpec& spec_;
  Options options_;
  std::string name_;
};

}  // namespace

// Kubeflow's webhook requires a container named pytorch.
std::string container_name(Kind kind) { return kind == Kind::job ? "xrun" : "pytorch"; }

std::string resource_name(Kind kind) {
  return kind == Kind::job ? "jobs.batch" : "pytorchjobs.kubeflow.org";
}

Json job_manifests(const job::JobSpec& spec, const std::string& name, const Secrets& secrets) {
  return Builder(spec, name).job_with_parts(secrets);
}

Json reader_manifest(const job::JobSpec& spec, const std::string& name) {
  return Builder(spec, name).reader();
}

}  // namespace xrun::launchers::kubernetes
