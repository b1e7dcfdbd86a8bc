#include "launchers/kubernetes/driver_pod.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "base/reaper.hpp"
#include "base/text.hpp"
#include "job/code/version.hpp"
#include "job/secrets.hpp"
#include "launchers/kubernetes/archive.hpp"
#include "launchers/kubernetes/pod.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::launchers::kubernetes {
namespace {

namespace fs = std::filesystem;

constexpr Seconds time_to_start{600};

// Holds the name of the driver's Job, its context, its namespace and the job that lent its
// settings.
Path note_of(const job::SweepDir& sweep) { return sweep.launcher_files("kubernetes") / "driver"; }

job::SweepDir copy_on_claim(const job::SweepDir& sweep, const std::string& name) {
  return {Path(runs_mount) / sweep.name() / name / sweep.name()};
}

Path archive_of(const job::SweepDir& copy) { return copy.path.parent_path() / "sweep.tar"; }

// Whether a driver reads or writes this file of a sweep. Secrets travel in a Secret.
bool is_the_drivers(const Path& name) {
  const std::string first = *name.begin();
  return is_among(first, "sweep.json events.jsonl token search.yaml specs mirror kubernetes") ||
         (first.starts_with("code") && first.ends_with(".json"));
}

job::JobSpec for_drivers_pod(job::JobSpec spec) {
  config::Value settings = config::parse_config(spec.launcher_options, "launcher");
  const config::Value own =
      Options::of(spec).driver_job.value_or(config::Value(config::Value::Map()));
  for (const auto& [key, value] : own.as_map()) settings.put(key.text(), value);
  settings.put("kind", "job");
  spec.launcher_options = config::to_yaml(settings);
  const Options options = Options::of(spec);
  spec.xrun = options.xrun_image.empty() ? options.xrun : copied_xrun;
  return spec;
}

// The names start from the root of runs.
Entries files_to_send(const job::SweepDir& sweep) {
  Entries entries;
  for (const auto& [name, file] : entries_of(sweep.path, is_the_drivers)) {
    entries[sweep.name() / name] = file;
    if (name.has_parent_path() || !name.native().starts_with("code")) continue;
    const auto version = job::CodeVersion::read(sweep, name.stem().native().substr(4));
    const auto manifest = version ? version->read_manifest(sweep) : std::nullopt;
    if (!version || !manifest) continue;
    const job::CodeStore store = version->store_near(sweep);
    const job::CodeStore copy(store.path().filename());
    entries[copy.file(version->manifest)] = store.file(version->manifest);
    for (const auto& [path, frozen] : manifest->files)
      entries[copy.file(frozen.digest)] = store.file(frozen.digest);
  }
  return entries;
}

// Has the submitter's name for the cluster stand for the pod's own way to it.
Kubectl log_in(const Words& words) {
  const Kubectl kubectl{option_in(words, "--context"), option_in(words, "--namespace")};
  const Path account = "/var/run/secrets/kubernetes.io/serviceaccount";
  const std::string host = environment_variable("KUBERNETES_SERVICE_HOST");
  const std::string server =
      fmt::format("https://{}:{}", contains(host, ":") ? "[" + host + "]" : host,
                  environment_variable("KUBERNETES_SERVICE_PORT"));
  const std::string context = kubectl.context.empty() ? "pod" : kubectl.context;
  const auto only = [](const std::string& name, const char* key, const Json& value) {
    return Json::array({{{"name", name}, {key, value}}});
  };
  const Json settings = {
      {"apiVersion", "v1"},
      {"kind", "Config"},
      {"current-context", context},
      {"clusters",
       only("own", "cluster", {{"server", server}, {"certificate-authority", account / "ca.crt"}})},
      {"users", only("own", "user", {{"tokenFile", account / "token"}})},
      {"contexts", only(context, "context",
                        {{"cluster", "own"}, {"user", "own"}, {"namespace", kubectl.name_space}})}};
  const Path file = Path(scratch_mount) / "kubeconfig";
  write_atomically(file, settings.dump());
  ::setenv("KUBECONFIG", file.c_str(), 1);
  ::setenv("KUBECACHEDIR", (Path(scratch_mount) / "kubectl").c_str(), 1);
  return kubectl;
}

}  // namespace

void send_sweep(const job::SweepDir& sweep, const job::JobSpec& spec, const Kubectl& kubectl) {
  const job::JobSpec own = for_drivers_pod(spec);
  const std::string name = fmt::format("xrun-{}-driver-{}", spec.id, random_hex(4));
  const job::SweepDir copy = copy_on_claim(sweep, name);
  const auto action = [&](const char* word) {
    return Words{word,          "--dir",           copy.path, "--context", kubectl.context,
                 "--namespace", kubectl.name_space};
  };
  Secrets secrets;
  for (const auto& [variable, digest] : job::SweepSecrets::read(sweep.secrets()).digests) {
    if (const char* value = std::getenv(variable.c_str())) secrets.variables[variable] = value;
  }
  try {
    create_objects(driver_manifests(own, name, action("drive"), secrets), Options::of(own),
                   kubectl);
    const std::string pod = wait_for_pod(kubectl, name, time_to_start);
    kubectl.run(exec_in(pod, Kind::job, own, action("check")));
    create_directories(note_of(sweep).parent_path());
    write_atomically(
        note_of(sweep),
        join({name, kubectl.context, kubectl.name_space, std::to_string(spec.index)}, "\n"));
    write_atomically(sweep.away(), spec.launcher);
    send_file(kubectl, pod, own, archive_of(copy), tar_of(files_to_send(sweep)));
  } catch (const Error&) {
    // If the sweep is marked as away, the pod may have it. The next command then fetches it back.
    ask({kubectl.command(
        {"delete", resource_name(Kind::job), name, "--ignore-not-found", "--wait=false"})});
    throw;
  }
}

bool fetch_sweep_from_pod(const job::SweepDir& sweep, bool recall) {
  const Words note = split(read_file(note_of(sweep)).value_or(""), '\n');
  if (note.size() != 4) throw Error(note_of(sweep).string() + " is damaged");
  const std::string& name = note[0];
  const Kubectl kubectl{note[1], note[2]};
  const Words deletion{"delete", resource_name(Kind::job), name, "--ignore-not-found",
                       "--wait=false"};
  if (recall) kubectl.run(deletion);
  const Workload workload = observe(kubectl, Kind::job, {name}).at(name);
  const auto running = std::ranges::find_if(workload.pods, &Pod::is_running);
  if (!workload.is_over() && (recall || running == workload.pods.end())) return false;
  run_on_directory(for_drivers_pod(job::read_spec(sweep.spec(std::stoi(note[3])))), kubectl,
                   workload.is_over() ? nullptr : &*running, time_to_start,
                   {"sweep", "--dir", copy_on_claim(sweep, name).path}, [&](KubectlStream& tar) {
                     extract_tar(sweep.path, [&] { return tar.read(Seconds(120)); });
                   });
  if (workload.is_over()) kubectl.run(deletion);
  return workload.is_over();
}

int run_driver_pod(const job::SweepDir& sweep, const Words& words) {
  log_in(words);
  const Path root = sweep.path.parent_path();
  EventLoop loop;
  Reaper reaper(loop);
  pid_t driver = 0;
  std::optional<int> status;
  bool is_stopped = false;
  const auto stop = loop.on_signal(SIGTERM, [&] {
    is_stopped = true;
    if (driver != 0) ::kill(driver, SIGTERM);
  });
  const auto ticks = loop.every(Seconds(0.2), [] {});
  const auto too_late = loop.after(time_to_start, [&] { is_stopped |= driver == 0; });
  loop.run_until(
      [&] { return is_stopped || exists(archive_of(sweep)) || exists(sweep.manifest()); });
  if (is_stopped) return pod_interrupted;
  if (auto tar = read_file(archive_of(sweep))) {
    ::chmod(root.c_str(), 0700);
    extract_tar(root, [&] { return std::exchange(*tar, ""); });
    fs::remove(archive_of(sweep));
  }
  // It succeeds whatever becomes of the jobs. The cluster replaces it after any other end.
  driver = reaper.spawn(
      {.argv = {own_executable(), "xrun-background", "wait", sweep.name(), "--root", root}},
      [&](ExitStatus ended) { status = ended.signal || is_stopped ? pod_interrupted : 0; });
  loop.run_until([&] { return status.has_value(); });
  return status.value_or(0);
}

void check_driver_pod(const Words& words) {
  if (!find_program("kubectl"))
    throw Error("its image has no kubectl. Name one that has in launcher.driver_job.image");
  const Kubectl kubectl = log_in(words);
  for (const char* resource : {"jobs.batch", "secrets", "configmaps", "services"}) {
    const Answer answer = ask({kubectl.can_i({"create", resource})}, Seconds(30));
    if (answer.output.starts_with("yes")) continue;
    throw Error(answer.output.starts_with("no")
                    ? fmt::format("its service account may not create {}. Name one that may in "
                                  "launcher.driver_job.service_account",
                                  resource)
                    : answer.error);
  }
}

// The manifest is read first and placed last, so all the specs that it counts are there.
void write_drivers_files(const job::SweepDir& sweep, int descriptor) {
  if (exists(archive_of(sweep)) || !exists(sweep.manifest())) return write_tar({}, descriptor);
  const Path manifest = sweep.path / ("." + random_hex(6));
  fs::copy_file(sweep.manifest(), manifest);
  Entries entries = entries_of(sweep.path, [](const Path& name) {
    return is_the_drivers(name) && name != "token" && name != note_of({});
  });
  entries[sweep.manifest().filename()] = manifest;
  write_tar(entries, descriptor);
  fs::remove(manifest);
}

}  // namespace xrun::launchers::kubernetes
