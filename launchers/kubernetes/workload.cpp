#include "launchers/kubernetes/workload.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/scope/scope_exit.hpp>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/text.hpp"
#include "job/json.hpp"
#include "job/secrets.hpp"
#include "launchers/kubernetes/pod.hpp"
#include "xrun/config/override.hpp"
#include "xrun/config/yaml.hpp"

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
  if (reason.empty() || reason == "ContainerCreating" || reason == "PodInitializing") return {};
  if (!contains(reason, "Image")) return {{"its container cannot be made", message}};
  return {{"the image " + text_at(container, "/image") + " cannot be pulled", message}};
}

std::optional<job::Failure> failure_of(const std::string& pod, const Json& container) {
  const Json& end = part_at(container, "/state/terminated");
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
          .is_being_deleted = !text_at(object, "/metadata/deletionTimestamp").empty()};
  for (const char* group : {"/status/initContainerStatuses", "/status/containerStatuses"}) {
    for (const Json& container : part_at(object, group)) {
      if (!pod.obstacle) pod.obstacle = obstacle_of(container);
      if (!pod.failure) pod.failure = failure_of(pod.name, container);
      if (text_at(container, "/name") != container_name(kind)) continue;
      pod.is_running = part_at(container, "/state/running").is_object();
      pod.has_log = pod.is_running || !text_at(container, "/state/terminated/containerID").empty();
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
  workload.pods_wanted = object.value("/spec/completions"_json_pointer, 0);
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

using config::Value;

Path file_of(const job::SweepDir& sweep, int index, std::string_view ending) {
  return sweep.launcher_files("kubernetes") / fmt::format("{}.{}", index, ending);
}

std::string name_for(const job::JobSpec& spec, int number) {
  return number == 0 ? "xrun-" + spec.id : fmt::format("xrun-{}-r{}", spec.id, number);
}

// Returns the values in an input whose interpolations the program resolves itself.
Words available_secrets(const job::JobSpec& spec) {
  Words names;
  for (const auto& [name, has_default] : secret_variables(spec)) {
    if (std::getenv(name.c_str()) != nullptr) names.push_back(name);
  }
  return names;
}

std::string public_manifests(const job::JobSpec& spec, const std::string& name,
                             const std::string& name_space, const Words& variables) {
  constexpr const char* hidden = "(not shown)";
  Secrets secrets{hidden};
  for (const std::string& variable : variables) secrets.variables[variable] = hidden;
  Json objects = job_manifests(spec, name, secrets);
  for (Json& object : objects) {
    if (!name_space.empty()) object["metadata"]["namespace"] = name_space;
  }
  return to_yaml_stream(objects);
}

// Returns their uids, or nothing if an earlier driver has made them.
std::string create_once(const Kubectl& kubectl, const Json& objects,
                        const std::string& validation) {
  std::string documents;  // not a List, which kubectl would check itself, far more slowly
  for (const Json& object : objects) documents += job::to_line(object);
  try {
    return kubectl.run(
        {"create", "--filename=-", "--validate=" + validation, "--output=jsonpath={.metadata.uid}"},
        documents);
  } catch (const Error& error) {
    const auto is_harmless = [](const std::string& line) {
      return contains(line, "(AlreadyExists)");
    };
    if (!std::ranges::all_of(split(error.what(), '\n'), is_harmless)) throw;
    return "";
  }
}

// Returns the name of the reader's pod, once that runs.
std::string start_reader(const job::JobSpec& spec, const Kubectl& kubectl, const std::string& name,
                         Seconds timeout) {
  using Clock = std::chrono::steady_clock;
  constexpr Seconds timeout_when_stuck{45};
  kubectl.run({"create", "--filename=-", "--validate=ignore"}, reader_manifest(spec, name).dump());
  for (const auto start = Clock::now();; std::this_thread::sleep_for(Seconds(0.5))) {
    const Workload workload = observe(kubectl, Kind::job, {name}).at(name);
    std::string why = workload.obstacle ? workload.obstacle->text() : "it did not start in time";
    for (const Pod& pod : workload.pods) {
      if (pod.is_running) return pod.name;
      if (pod.failure) why = pod.failure->reason;
    }
    if (workload.has_ended() ||
        Clock::now() - start > (workload.obstacle ? timeout_when_stuck : timeout)) {
      throw Error("the pod that was to read the volume failed: " + why);
    }
  }
}

}  // namespace

std::map<std::string, Workload> observe(const Kubectl& kubectl, Kind kind, const Words& names,
                                        Seconds timeout) {
  std::map<std::string, Workload> workloads;
  for (const std::string& name : names) workloads[name];
  const std::string resources = resource_name(kind) + ",pods";
  for (const std::string& selector : selectors_for(names)) {
    for (const Json& object : list_objects(kubectl, resources, selector, timeout))
      add_object(object, kind, workloads[label_of(object, job_label)]);
  }
  for (auto& [name, workload] : workloads) std::ranges::sort(workload.pods, {}, &Pod::created);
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

XRUN_JSON_FIELDS(Kubectl, context, name_space)
XRUN_JSON_FIELDS(Submission, kubectl, number, name, secrets)

std::optional<Submission> Submission::load(const job::SweepDir& sweep, int index) {
  const Path file = file_of(sweep, index, "json");
  const auto text = read_file(file);
  try {
    return text ? std::optional(Json::parse(*text).get<Submission>()) : std::nullopt;
  } catch (const Json::exception& error) {
    throw Error(fmt::format("{} is damaged: {}", file.string(), error.what()));
  }
}

Submission Submission::record(const job::SweepDir& sweep, const job::JobSpec& spec,
                              const Kubectl& kubectl) {
  const auto earlier = load(sweep, spec.index);
  const int number = earlier ? earlier->number + 1 : 0;
  Submission made{kubectl, number, name_for(spec, number), available_secrets(spec)};
  const Path file = file_of(sweep, spec.index, "json");
  std::error_code ignored;  // the write below reports it
  std::filesystem::create_directories(file.parent_path(), ignored);
  write_atomically(file_of(sweep, spec.index, "yaml"),
                   public_manifests(spec, made.name, kubectl.name_space, made.secrets));
  write_atomically(file, job::to_line(made));
  return made;
}

std::string describe_submission(const job::JobSpec& spec) {
  return public_manifests(spec, name_for(spec, 0), Options::of(spec).name_space,
                          available_secrets(spec));
}

void check_access(const Kubectl& kubectl, Kind kind) {
  try {
    observe(kubectl, kind, {"none"});
  } catch (const Error& error) {
    if (!contains(error.what(), "resource type \"pytorchjobs\"")) throw;
    throw Error(fmt::format(
        "the cluster of context {} has no PyTorchJob CRD. Install Kubeflow's training operator, or "
        "use launcher.kind=job, which needs none.",
        kubectl.context));
  }
  for (const Words& right :
       {Words{"get", "pods", "--subresource=log"}, Words{"delete", resource_name(kind)}}) {
    if (!ask({kubectl.can_i(right)}, Seconds(30)).output.starts_with("no")) continue;
    throw Error(
        fmt::format("xrun needs the permission to '{}' in the namespace {}. Ask for it, or set "
                    "launcher.namespace.",
                    join(right, " "), kubectl.name_space));
  }
}

void create_objects(const job::SweepDir& sweep, const job::JobSpec& spec,
                    const Submission& submission) {
  const Options options = Options::of(spec);
  const Kubectl& kubectl = submission.kubectl;
  const std::string object = resource_name(options.kind) + "/" + submission.name;
  Secrets secrets{read_file(sweep.token()).value_or("")};
  for (const std::string& name : submission.secrets) {
    secrets.variables[name] = environment_variable(name.c_str());
  }
  Json parts = job_manifests(spec, submission.name, secrets);
  Json main = parts[0];
  parts.erase(0);

  // The owner comes first, for its uid, and makes no pods until its parts are there.
  const Json::json_pointer suspend(options.kind == Kind::job ? "/spec/suspend"
                                                             : "/spec/runPolicy/suspend");
  main[suspend] = true;
  std::string uid = create_once(kubectl, Json::array({main}), "strict");
  if (uid.empty()) uid = kubectl.run({"get", object, "--output=jsonpath={.metadata.uid}"});
  try {
    for (Json& part : parts) {
      part["metadata"]["ownerReferences"].push_back({{"apiVersion", main["apiVersion"]},
                                                     {"kind", main["kind"]},
                                                     {"name", submission.name},
                                                     {"uid", uid}});
    }
    create_once(kubectl, parts, "ignore");
    if (!options.queue.empty()) return;  // Kueue lifts the suspension
    Json patch;
    patch[suspend] = false;
    kubectl.run({"patch", object, "--type=merge", "--patch=" + patch.dump()});
  } catch (const Unreachable&) {
    throw;
  } catch (const Error&) {
    kubectl.run({"delete", object, "--cascade=foreground", "--ignore-not-found", "--wait=false"});
    throw;
  }
}

void run_on_directory(const job::JobSpec& spec, const Kubectl& kubectl, const Pod* leader,
                      Seconds timeout, const Words& action,
                      const std::function<void(KubectlStream&)>& read) {
  const auto run_in = [&](const std::string& pod, Kind kind) {
    Words words{"exec", pod, "--container=" + container_name(kind), "--", spec.xrun, "pod"};
    words.insert(words.end(), action.begin(), action.end());
    KubectlStream output(kubectl, words);
    read(output);
  };
  const Options options = Options::of(spec);
  if (leader != nullptr) return run_in(leader->name, options.kind);
  if (options.claim.empty()) {
    throw Error(
        "it has no volume (launcher.claim), so its directory lasts only as long as its pod");
  }
  const std::string reader = fmt::format("xrun-{}-read-{}", spec.id, random_hex(4));
  const Words deletion =
      kubectl.command({"delete", resource_name(Kind::job), reader, "--wait=false"});
  // If this fails, the idle reader exits by itself.
  const boost::scope::scope_exit delete_reader([&] { ask({deletion}); });
  run_in(start_reader(spec, kubectl, reader, timeout), Kind::job);
}

}  // namespace xrun::launchers::kubernetes
