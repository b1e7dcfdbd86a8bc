#include "launchers/kubernetes/manifests.hpp"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "launchers/kubernetes/pod.hpp"
#include "launchers/kubernetes/upload.hpp"

namespace xrun::launchers::kubernetes {
namespace {

// How many pods may be killed outright. A pod that was asked to stop, or evicted, does not count.
constexpr int most_lost_pods = 3;
constexpr const char* queue_label = "kueue.x-k8s.io/queue-name";
constexpr const char* index_annotation =
    "metadata.annotations['batch.kubernetes.io/job-completion-index']";
// The time that a pod gets to send its last lines, after its ranks have had their grace.
constexpr Seconds time_to_wind_up{15};

std::int64_t whole_seconds(Seconds time) {
  return static_cast<std::int64_t>(std::min(std::ceil(time.count()), 2e9));
}

// Kubernetes expands $(NAME) in a command, and turns $$ into $.
std::string literally(std::string_view word) { return replace_all(word, "$", "$$"); }

class Builder {
 public:
  Builder(const job::JobSpec& spec, std::string name, std::vector<Job> jobs = {})
      : spec_(spec), options_(Options::of(spec)), name_(std::move(name)), jobs_(std::move(jobs)) {}

  Json job_with_parts(const Secrets& secrets) const {
    const bool is_plain = options_.kind == Kind::job;
    const bool is_pytorchjob = options_.kind == Kind::pytorchjob;
    Json main = is_plain        ? indexed_job(secrets)
                : is_pytorchjob ? pytorch_job(secrets)
                                : train_job(secrets);
    Json& policy = is_pytorchjob ? main["spec"]["runPolicy"] : main["spec"];
    if (options_.ttl.count() > 0 && options_.kind != Kind::trainjob)
      policy["ttlSecondsAfterFinished"] = whole_seconds(options_.ttl);
    if (!options_.queue.empty()) {
      main["metadata"]["labels"][queue_label] = options_.queue;
      policy["suspend"] = true;
    }
    Json all = Json::array({main, config_map(), secret(secrets)});
    if (is_plain) all.push_back(service());
    for (std::size_t piece = 0; piece < secrets.code.size(); ++piece) {
      Json made = object("v1", "Secret");
      made["metadata"]["name"] = code_secret(piece);
      made["immutable"] = true;
      made["data"][fmt::format("code.{}", piece)] = secrets.code[piece];
      all.push_back(made);
    }
    return all;
  }

  Json reader() const {
    constexpr int day = 24 * 3600;
    Json job = small_job(base_container({"idle"}));
    job["spec"].update(
        {{"backoffLimit", 0}, {"activeDeadlineSeconds", day}, {"ttlSecondsAfterFinished", 0}});
    job["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 1;
    return job;
  }

  Json driver(const Words& arguments, const Secrets& secrets) const {
    Json container = base_container(arguments);
    container["env"] = variables(secrets);
    Json job = small_job(container);
    Json& pod = job["spec"]["template"];
    pod["spec"]["automountServiceAccountToken"] = true;
    mount(pod, "xrun-tmp", scratch_mount, {{"emptyDir", Json::object()}});
    job["spec"]["podReplacementPolicy"] = "Failed";
    return Json::array({job, secret(secrets)});
  }

 private:
  Json small_job(const Json& first) const {
    Json pod = base_pod(first);
    overlay(pod["spec"]["containers"][0], to_document(options_.container));
    // The user's settings go first, since they name the container as a job's pod does.
    pod = customized(pod);
    Json& container = pod["spec"]["containers"][0];
    for (const char* key : {"livenessProbe", "readinessProbe", "startupProbe"})
      container.erase(key);
    container["name"] = container_name(Kind::job);
    container["resources"] = small_resources();
    Json job = object("batch/v1", "Job");
    job["spec"]["template"] = pod;
    if (!options_.queue.empty()) job["metadata"]["labels"][queue_label] = options_.queue;
    return job;
  }

  std::string code_secret(std::size_t piece) const {
    return fmt::format("{}-code-{}", name_, piece);
  }

  Json variables(const Secrets& secrets) const {
    Json all = Json::array({{{"name", "TMPDIR"}, {"value", scratch_mount}}});
    for (const auto& [name, value] : secrets.variables) {
      const Json source = {{"secretKeyRef", {{"name", name_}, {"key", "env." + name}}}};
      all.push_back({{"name", name}, {"valueFrom", source}});
    }
    if (!secrets.code_file.empty())
      all.push_back({{"name", code_variable}, {"value", secrets.code_file}});
    return all;
  }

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

  std::string key_of(const job::JobSpec& spec) const {
    return options_.pack > 1 ? fmt::format("{}.json", spec.index) : "spec.json";
  }

  Json config_map() const {
    Json map = object("v1", "ConfigMap");
    map["immutable"] = true;
    for (const Job& job : jobs_) map["data"][key_of(*job)] = job::serialize(as_pods_see(*job));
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
    Json pod = node_pod(secrets, fmt::format("{0}-0.{0}", name_), index_annotation, 0);
    pod["spec"]["subdomain"] = name_;
    const Json disrupted = {{"type", "DisruptionTarget"}, {"status", "True"}};
    const Json stopped = {{"containerName", container_name(Kind::job)},
                          {"operator", "In"},
                          {"values", {pod_interrupted}}};
    const Json failed = {{"operator", "NotIn"}, {"values", {pod_killed, pod_interrupted}}};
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

  Json train_job(const Secrets& secrets) const {
    if (!options_.xrun_image.empty()) {
      throw UsageError(
          "a TrainJob cannot add an init container to its runtime, so launcher.xrun_image has no "
          "place. Put xrun in launcher.image, or on a volume that launcher.xrun names.");
    }
    Json pod = node_pod(secrets, fmt::format("{0}-node-0-0.{0}", name_), index_annotation, 0);
    Json& arguments = pod["spec"]["containers"][0]["args"];
    arguments.insert(arguments.end(), {"--once", name_});
    Json job = object("trainer.kubeflow.org/v1alpha1", "TrainJob");
    job["spec"] = trainjob_spec(customized(pod), spec_.resources, options_.runtime);
    return job;
  }

  Words pack_arguments() const {
    Words indices;
    for (const Job& job : jobs_) indices.push_back(std::to_string(job->index));
    return {"work",
            "--name",
            name_,
            "--job",
            join(indices, ","),
            "--side-by-side",
            std::to_string(side_by_side(spec_))};
  }

  Json job_files(const Secrets& secrets) const {
    Json specs = {{"name", name_}};
    for (const Job& job : options_.pack > 1 ? jobs_ : std::vector<Job>())
      specs["items"].push_back({{"key", key_of(*job)}, {"path", job::SweepDir().spec(job->index)}});
    const Json token = {{"key", "token"}, {"path", "token"}};
    Json sources = {{{"configMap", specs}},
                    {{"secret", {{"name", name_}, {"items", Json::array({token})}}}}};
    for (std::size_t piece = 0; piece < secrets.code.size(); ++piece)
      sources.push_back({{"secret", {{"name", code_secret(piece)}}}});
    return {{"projected", {{"sources", sources}}}};
  }

  // The node's rank is `first_node` plus the number in the pod's `index_field`.
  Json node_pod(const Secrets& secrets, const std::string& endpoint, const char* index_field,
                int first_node) const {
    Json container =
        base_container({"node", "--spec", fmt::format("{}/spec.json", spec_mount), "--endpoint",
                        endpoint, "--first", std::to_string(first_node), "--index", "$(XRUN_POD)"});
    if (options_.pack > 1) container["args"] = pack_arguments();
    container["env"] = variables(secrets);
    container["env"].push_back(
        {{"name", "XRUN_POD"}, {"valueFrom", {{"fieldRef", {{"fieldPath", index_field}}}}}});
    container["resources"] = node_resources();

    Json pod = base_pod(container);
    pod["metadata"]["labels"][first_node_label] = std::to_string(first_node);
    pod["spec"]["terminationGracePeriodSeconds"] =
        whole_seconds(spec_.resources.grace + time_to_wind_up);
    mount(pod, "xrun-job", spec_mount, job_files(secrets));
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
      const std::string amount =
          fmt::format("{}Mi", side_by_side(spec_) * ((shape.memory + (1 << 20) - 1) >> 20));
      resources["requests"]["memory"] = amount;
      resources["limits"]["memory"] = amount;
    }
    if (shape.gpus_per_node() > 0) {
      resources["limits"][options_.gpu_resource] = std::to_string(shape.gpus_per_node());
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
    // As a sidecar, another container ends when xrun's has. Otherwise the pod would run for ever.
    while (pod["spec"]["containers"].size() > 1) {
      Json sidecar = pod["spec"]["containers"][1];
      sidecar["restartPolicy"] = "Always";
      pod["spec"]["containers"].erase(1);
      pod["spec"]["initContainers"].push_back(sidecar);
    }
    return pod;
  }

  const job::JobSpec& spec_;
  Options options_;
  std::string name_;
  std::vector<Job> jobs_;
};

}  // namespace

// Kubeflow requires these names.
std::string container_name(Kind kind) {
  return kind == Kind::job ? "xrun" : kind == Kind::pytorchjob ? "pytorch" : "node";
}

std::string resource_name(Kind kind) {
  if (kind == Kind::job) return "jobs.batch";
  return kind == Kind::pytorchjob ? "pytorchjobs.kubeflow.org" : "trainjobs.trainer.kubeflow.org";
}

Json job_manifests(const std::vector<Job>& jobs, const std::string& name, const Secrets& secrets) {
  return Builder(*jobs.front(), name, jobs).job_with_parts(secrets);
}

int side_by_side(const job::JobSpec& spec) {
  const Options options = Options::of(spec);
  const config::Value* request = options.container.find("resources.requests.cpu");
  const std::string cores = request == nullptr ? "1" : request->text();
  const double amount = std::strtod(cores.c_str(), nullptr) / (cores.ends_with('m') ? 1000 : 1);
  return std::min(options.pack,
                  jobs_on_cores(spec.resources, static_cast<int>(std::clamp(amount, 1.0, 1e6))));
}

Json driver_manifests(const job::JobSpec& spec, const std::string& name, const Words& arguments,
                      const Secrets& secrets) {
  return Builder(spec, name).driver(arguments, secrets);
}

Json reader_manifest(const job::JobSpec& spec, const std::string& name) {
  return Builder(spec, name).reader();
}

}  // namespace xrun::launchers::kubernetes
