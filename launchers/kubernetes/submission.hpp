#pragma once

#include <optional>
#include <string>

#include "launchers/kubernetes/kubectl.hpp"
#include "launchers/kubernetes/options.hpp"
#include "xrun/job/layout.hpp"

namespace xrun::launchers::kubernetes {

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

// The secret variables that a pod will look up in any attempt, and whether each has a
// default.
std::map<std::string, bool> secret_variables(const job::JobSpec& spec);

// The manifests of a first submission, without the values of secrets.
std::string describe_submission(const job::JobSpec& spec);

// Throws unless jobs of this kind can be followed and cleaned up there.
void check_access(const Kubectl& kubectl, Kind kind);

// Makes the job's objects, or finishes making them. After a refusal, none of them is left.
void create_objects(const job::SweepDir& sweep, const job::JobSpec& spec,
                    const Submission& submission);

}  // namespace xrun::launchers::kubernetes
