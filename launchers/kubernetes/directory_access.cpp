#include "launchers/kubernetes/directory_access.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "launchers/kubernetes/manifests.hpp"

namespace xrun::launchers::kubernetes {

DirectoryAccess::DirectoryAccess(const job::JobSpec& spec, const Submission& submission,
                                 const Pod* leader, Seconds timeout)
    : spec_(spec), kubectl_(submission.kubectl) {
  const Options options = Options::of(spec);
  container_ = container_name(leader != nullptr ? options.kind : Kind::job);
  if (leader != nullptr) {
    pod_ = leader->name;
    return;
  }
  if (options.claim.empty()) {
    throw Error(
        "it has no volume (launcher.claim), so its directory lasts only as long as its pod");
  }
  reader_ = fmt::format("xrun-{}-read-{}", spec.id, random_hex(4));
  try {
    kubectl_.run({"create", "--filename=-", "--validate=ignore"},
                 reader_manifest(spec, reader_).dump());
    wait_for_reader(timeout);
  } catch (...) {
    delete_reader();
    throw;
  }
}

DirectoryAccess::~DirectoryAccess() { delete_reader(); }

KubectlStream DirectoryAccess::run(const std::string& action, const Words& arguments) const {
  Words words{"exec",  pod_,     "--container=" + container_, "--", spec_.xrun, "pod", action,
              "--dir", spec_.dir};
  words.insert(words.end(), arguments.begin(), arguments.end());
  return {kubectl_, words};
}

void DirectoryAccess::wait_for_reader(Seconds timeout) {
  using Clock = std::chrono::steady_clock;
  constexpr Seconds timeout_when_stuck{45};
  for (const auto start = Clock::now();; std::this_thread::sleep_for(Seconds(0.5))) {
    const Workload workload = observe(kubectl_, Kind::job, {reader_}).at(reader_);
    std::string why = workload.obstacle ? workload.obstacle->text() : "it did not start in time";
    for (const Pod& pod : workload.pods) {
      if (pod.is_running) pod_ = pod.name;
      if (pod.failure) why = pod.failure->reason;
    }
    if (!pod_.empty()) return;
    if (workload.has_ended() ||
        Clock::now() - start > (workload.obstacle ? timeout_when_stuck : timeout)) {
      throw Error("the pod that was to read the volume failed: " + why);
    }
  }
}

void DirectoryAccess::delete_reader() noexcept {
  if (reader_.empty()) return;
  try {
    kubectl_.run({"delete", resource_name(Kind::job), reader_, "--wait=false"}, {}, Seconds(10));
  } catch (const std::exception&) {
    return;  // an idle reader exits by itself
  }
}

}  // namespace xrun::launchers::kubernetes
