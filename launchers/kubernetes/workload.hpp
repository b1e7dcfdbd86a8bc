#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>

#include "launchers/kubernetes/manifests.hpp"

// The objects of a job in the cluster: how xrun makes them, and what it sees of them.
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
  std::optional<Obstacle> obstacle;
  std::optional<job::Failure> failure;  // unset if it was only asked to stop
};

// A Job or PyTorchJob with its pods, at one moment.
struct Workload {
  enum class State { gone, suspended, active, succeeded, failed };

  State state = State::gone;
  std::string uid;
  std::string message;  // why it failed
  int pods_wanted = 0;
  std::vector<Pod> pods;  // oldest first
  std::optional<Obstacle> obstacle;

  bool has_ended() const { return state != State::suspended && state != State::active; }
  // Whether it has ended, and all of its pods have too.
  bool is_over() const { return has_ended() && std::ranges::all_of(pods, &Pod::is_over); }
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

// The argument that selects the objects and pods of these workloads.
std::string selector_for(const Words& names);
// The same for any number of names. Each fits a URL, which a proxy may hold to 8 KiB.
Words selectors_for(const Words& names);

// One submission of a job. It is stored before anything is made, so that a later driver finds the
// same cluster and the same objects, whatever the user's current context has become.
struct Submission {
  Kubectl kubectl;
  int number = 0;  // how many came before it
  std::string name;
  Words secrets;  // the secret variables that the submitter had

  // Returns the job's last submission, if it has one.
  static std::optional<Submission> load(const job::SweepDir& sweep, int index);
  static Submission record(const job::SweepDir& sweep, const job::JobSpec& spec,
                           const Kubectl& kubectl);
};

// The manifests of a first submission, without the values of secrets.
std::string describe_submission(const job::JobSpec& spec);

// Throws unless jobs of this kind can be followed and cleaned up there.
void check_access(const Kubectl& kubectl, Kind kind);

// Makes the job's objects, or finishes making them. After a refusal, none of them is left.
void create_objects(const job::SweepDir& sweep, const job::JobSpec& spec,
                    const Submission& submission);

// Runs `xrun pod ACTION` on a job's directory, and has `read` take its output. That happens in
// `leader` or, if that is null, in a reader: a short-lived pod with the job's volume. Throws an
// Error that says what kept the reader from starting within `timeout`.
void run_on_directory(const job::JobSpec& spec, const Kubectl& kubectl, const Pod* leader,
                      Seconds timeout, const Words& action,
                      const std::function<void(KubectlStream&)>& read);

}  // namespace xrun::launchers::kubernetes
