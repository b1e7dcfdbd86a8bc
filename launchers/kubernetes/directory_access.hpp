#pragma once

#include "launchers/kubernetes/submission.hpp"
#include "launchers/kubernetes/workload.hpp"

namespace xrun::launchers::kubernetes {

// Runs commands on a job's directory, in the pod of node 0 if that runs. Otherwise it makes a
// reader, a short-lived pod with the job's volume, which the destructor deletes.
class DirectoryAccess {
 public:
  // Waits for the pod for `timeout` at most. Throws an Error that says what kept it.
  DirectoryAccess(const job::JobSpec& spec, const Submission& submission, const Pod* leader,
                  Seconds timeout);
  DirectoryAccess(const DirectoryAccess&) = delete;
  DirectoryAccess& operator=(const DirectoryAccess&) = delete;
  ~DirectoryAccess();

  // Runs `xrun pod ACTION` on the directory.
  KubectlStream run(const std::string& action, const Words& arguments = {}) const;

 private:
  void wait_for_reader(Seconds timeout);
  void delete_reader() noexcept;

  const job::JobSpec& spec_;
  Kubectl kubectl_;
  std::string reader_;  // the name of its Job, if there is one
  std::string pod_;
  std::string container_;
};

}  // namespace xrun::launchers::kubernetes
