#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>

#include "launchers/kubernetes/manifests.hpp"

// What xrun sees of a job in the cluster.
namespace xrun::launchers::kubernetes {

// What keeps a pod from being made or started.
struct Obstacle {
  std::string summary;
  std::string message;  // Kubernetes' own words, which vary while the cause stays
  std::string variant;  // tells apart causes that have one summary

  std::string text() const { return summary + ": " + message; }
};

struct Pod {
  std::string name;
  std::string uid;
  std::string created;   // by the API server's clock, as text that sorts
  bool leads = false;    // it is node 0
  bool has_log = false;  // its container runs, or has run
  bool is_running = false;
  bool is_over = false;
  bool is_being_deleted = false;
  Seconds grace{0};  // of that deletion
  // Set if xrun's container has ended, but the cluster goes on with the pod: the site has added
  // another container, or a TrainJob starts this one again.
  std::optional<int> lingers_after;
  bool ran_out_of_memory = false;
  std::optional<Obstacle> obstacle;
  std::optional<job::Failure> failure;  // unset if it was only asked to stop
};

// A Job, PyTorchJob or TrainJob with its pods, at one moment.
struct Workload {
  enum class State { gone, suspended, active, succeeded, failed };

  State state = State::gone;
  std::string uid;
  std::string message;  // why it failed
  std::string created;  // as a pod's; empty if it has been changed since
  int pods_wanted = 0;
  bool is_unaware = false;  // its pods show that it has ended, but the cluster would go on with it
  std::vector<Pod> pods;    // oldest first
  std::optional<Obstacle> obstacle;

  bool has_ended() const { return state != State::suspended && state != State::active; }
  // Whether it has ended, and all of its pods have too.
  bool is_over() const { return has_ended() && std::ranges::all_of(pods, &Pod::is_over); }
  // Whether it is certain that none of its pods has ever run.
  bool is_untouched() const {
    const auto is_first = [this](const Pod& pod) { return !pod.has_log && pod.created == created; };
    if (pods.empty()) return state == State::suspended && !created.empty();
    return std::ranges::all_of(pods, is_first);
  }
  bool ran_out_of_memory() const { return std::ranges::any_of(pods, &Pod::ran_out_of_memory); }
  // The pod of node 0, while it runs.
  const Pod* leader() const {
    const auto found =
        std::ranges::find_if(pods, [](const Pod& pod) { return pod.leads && pod.is_running; });
    return found == pods.end() ? nullptr : &*found;
  }
};

// Lists these workloads and their pods. Throws unless the cluster answers in time.
std::map<std::string, Workload> observe(const Kubectl& kubectl, Kind kind, const Words& names,
                                        Seconds timeout = usual_timeout);

// Returns the name of each of xrun's workloads in the namespace, with that of its sweep.
std::map<std::string, std::string> sweeps_of_workloads(const Kubectl& kubectl, Kind kind);

// The argument that selects the objects and pods of these workloads.
std::string selector_for(const Words& names);
// The same for any number of names. Each fits a URL, which a proxy may hold to 8 KiB.
Words selectors_for(const Words& names);

}  // namespace xrun::launchers::kubernetes
